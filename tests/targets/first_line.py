sum(range(5000000))  # FIRST: nothing, not even a docstring or an import, comes before it
print(__import__("time").process_time())
