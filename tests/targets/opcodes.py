"""Many quick instructions and one slow one. Answers with what dis says of each offset."""

import dis
import time

from harness import answer, requests

LARGE = 7**3000


class Point:
    x = 1.5

    def norm(self):
        return self.x * self.x


def work(point, table):
    for i in range(300):
        table[i & 7] = point.norm() + len(table) if i < 250 else -i
    return LARGE * LARGE  # MULTIPLY


def listing(function):
    starts, line, found = dict(dis.findlinestarts(function.__code__)), None, {}
    for instruction in dis.get_instructions(function):
        line = starts.get(instruction.offset, line)
        found[instruction.offset] = instruction.opname, line or 0
    return found


for (seconds,) in requests():
    end = time.thread_time() + float(seconds)
    while time.thread_time() < end:
        for _ in range(50):
            work(Point(), {})
    answer({"work": listing(work), "Point.norm": listing(Point.norm)})
