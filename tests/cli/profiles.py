"""Saved files in which every number is known, because the test chose it."""

import json
import subprocess
import time

from support.paths import BUILD

NS = 10**9
MB = 1 << 20
NO_PID = 5_000_000  # above the kernel's limit, so never a live process
ODD_FILE = '/no such dir/a;b "c" <d>&\n\udcff\x1b[31m données/odd.py'
ODD_NAME = "𠮷_計算\u202e\x9b"

SHOP = """\
import json, time

class Cart:
    def total(self):
        t = sum(i * i for i in range(99))  # 合計を計算する
        return json.dumps(t)

def grow():
    CACHE.append(bytes(1 << 20))

def serve():
    Cart().total()
    grow()
    time.sleep(1)

serve()
"""
ENCODER = "/usr/lib/python3.0/json/encoder.py"


def _bytes(text):
    return str(text).encode(errors="surrogateescape").decode("latin-1")


def frame(function, file, first_line, line, offset=-1, opcode=""):
    return {
        "function": _bytes(function),
        "file": _bytes(file),
        "first_line": first_line,
        "line": line,
        "offset": offset,
        "opcode": opcode,
    }


def process(pid=NO_PID, start=None, command="python shop.py", directory="/", **more):
    """By default it starts in the future, so that no source file has changed since."""
    return {
        "pid": pid,
        "start_ns": int((start or time.time() // 1000 * 1000 + 5000) * NS),
        "command": _bytes(command),
        "python": "3.11.2",
        "directory": _bytes(directory),
        **more,
    }


PROCESS = process()


def row(*stack, owner=PROCESS, tid=None, thread="MainThread", touched=0, **seconds):
    """A stack, root first, with python=, native=, system= and wait= in seconds."""
    cpu = sum(seconds.values()) - seconds.get("wait", 0)
    return {
        "stack": stack,
        "process": owner,
        "tid": tid or owner["pid"],
        "thread": _bytes(thread),
        "samples": round(cpu * 100),
        "touched_bytes": touched,
        **{f"{kind}_s": round(value * NS) for kind, value in seconds.items()},
    }


def no_line(**seconds):
    """The row for time that no sample caught, with unsplit= and system= in seconds."""
    return {**row(frame("[unknown line]", "", 0, 0), **seconds), "samples": 0}


def chunk(second, rows=(), rss=(), unmeasured=(), measured=(), pss=(), **counters):
    """One second of a recording. `rss` holds (process, bytes) or (process, bytes, maximum).

    `pss` holds (process, bytes) for the same processes, or nothing where it is unknown.
    Times and touched pages count as measured unless named; other columns only if named.
    """
    end_ns = (1_700_000_001 + second) * NS
    shares = {of["pid"]: size for of, size in pss}
    return {
        "start_ns": end_ns - NS,
        "end_ns": end_ns,
        "cores": 4,
        "rows": list(rows),
        "memory": [
            {"time_ns": end_ns, "process": of, "rss_bytes": sizes[0], "max_rss_bytes": sizes[-1]}
            | ({"pss_bytes": shares[of["pid"]], "max_pss_bytes": shares[of["pid"]]} if pss else {})
            for of, *sizes in rss
        ],
        "unmeasured": dict.fromkeys(unmeasured),
        "measured": dict.fromkeys(measured),
        "taken": sum(each["samples"] for each in rows),
        **counters,
    }


def save(path, chunks, **facts):
    recording = {
        "id": 1,
        "name": "shop",
        "pid": NO_PID,
        "command": "python shop.py",
        "python": "3.11.2",
        "rate_hz": 100,
        "cost": 0.004,
        "max_overhead_percent": 2,
        "trigger": "cpu-clock",
        **facts,
    }
    description = json.dumps({"recording": recording, "chunks": list(chunks)}).encode()
    program = BUILD / "tests/cli/make_profile"
    path.write_bytes(subprocess.check_output([program], input=description))
    return path


def shop_rows(source):
    """Each second: 0.8 s of CPU and 1.2 s of waiting, over two threads."""
    root = frame("<module>", source, 1, 16)
    total = (root, frame("serve", source, 11, 12))
    return [
        row(*total, frame("Cart.total", source, 4, 5, 10, "BINARY_OP"), python=0.3),
        row(*total, frame("Cart.total", source, 4, 5, 20, "CALL"), python=0.1, native=0.1),
        row(
            *total,
            frame("Cart.total", source, 4, 6),
            frame("JSONEncoder.encode", ENCODER, 183, 200, 8, "CALL"),
            native=0.2,
        ),
        row(
            root,
            frame("serve", source, 11, 13),
            frame("grow", source, 8, 9, 4, "CALL"),
            system=0.1,
            touched=2 * MB,
            wait=0.3,
            tid=NO_PID + 1,
            thread="worker-1",
        ),
        row(root, frame("serve", source, 11, 14, 30, "CALL"), wait=0.9),
    ]


def save_shop(folder, seconds=10):
    source = folder / "shop.py"
    source.write_text(SHOP, encoding="utf-8")
    chunks = (
        chunk(second, shop_rows(source), [(PROCESS, (100 + 2 * second) * MB)])
        for second in range(seconds)
    )
    return save(folder / "shop.profd", chunks)


def save_odd(folder):
    owner = process(command=ODD_FILE)
    stack = frame("étape", ODD_FILE, 1, 2), frame(ODD_NAME, ODD_FILE, 5, 6, 2, "NOP")
    rows = [row(*stack, owner=owner, thread=ODD_FILE, python=1)]
    return save(
        folder / "odd.profd", [chunk(0, rows)], name="a\x1b]0;x\x07/../b", notes=["\x1b[2J"]
    )


def save_recursion(folder):
    """2 s under 300 frames of two functions that call each other."""
    pair = frame("ping", "/r.py", 1, 2), frame("pong", "/r.py", 4, 5)
    root = frame("<module>", "/r.py", 1, 9)
    rows = [row(root, *pair * 150, python=0.75), row(root, *pair * 20, pair[0], python=0.25)]
    return save(folder / "recursion.profd", [chunk(0, rows), chunk(1, rows)])


def steering_characters(text):
    """What could move a terminal's cursor or reorder its text, and undecodable bytes."""
    return {
        char
        for char in text
        if (char < " " and char != "\n") or "\x7f" <= char <= "\x9f" or char in "\u202e\udcff"
    }
