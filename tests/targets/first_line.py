t = __import__("time"); a = t.thread_time(); sum(range(5000000)); print(t.thread_time() - a)
# Nothing, not even a docstring, comes before that line, which prints its own CPU time.
