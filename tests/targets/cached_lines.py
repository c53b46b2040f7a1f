"""Code whose text is only in linecache: a cell of IPython's shell, and a name that any code has."""

import linecache

from IPython.core.compilerop import CachingCompiler

from harness import answer, requests

LOOP = "for _ in range(3000000): pass"
linecache.cache["<string>"] = (1, None, ["STALE\n"], "<string>")
cell = compile(LOOP, CachingCompiler().cache(LOOP + "  # CELL", 1), "exec")
for _ in requests():
    exec(cell)
    exec(LOOP)
    answer(None)
