"""Maps the interpreter's files again, as a debugger or a checksum would, and any in argv[2:]."""

import mmap
import sys

from harness import SPIN_TOTAL, ready, run


def spin():
    total = 0
    for i in range(20000): total += i  # HOT
    return total == SPIN_TOTAL


with open("/proc/self/maps") as maps:
    libraries = {row.split()[-1] for row in maps if "/libpython" in row}
kept = []
for path in (sys.executable, *libraries, *sys.argv[2:]):
    with open(path, "rb") as file:
        for extra in (0, mmap.PROT_WRITE, mmap.PROT_EXEC):
            kept.append(mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ | extra))
ready()
run(spin)
