t = __import__("time").thread_time; a = t(); sum(range(5000000)); print(t() - a)  # noqa: E702
# Nothing, not even a docstring, comes before that line, which prints its own CPU time.
