"""Allocates known amounts on request, and answers with the bytes that the marked line keeps."""

import contextlib
import ctypes
import importlib
import mmap
import os
import signal
import struct
import sys
import threading
import time
import tracemalloc

from hooks import churn, has_agent, is_hooked  # noqa: F401

import harness

MB = 1 << 20
TOTAL = 120 * MB
kept = []
own_malloc = ctypes.cast(ctypes.CDLL(None).malloc, ctypes.c_void_p)


def small():
    out = [None] * (TOTAL // 128)
    for i in range(len(out)):
        out[i] = bytes(95)  # SMALL
    kept.append(out)
    return len(out) * sys.getsizeof(out[0])


def medium():
    out = [None] * (TOTAL // 4000)
    for i in range(len(out)):
        out[i] = bytes(4000)  # MEDIUM
    kept.append(out)
    return len(out) * sys.getsizeof(out[0])


def large():
    kept.append(bytes(TOTAL))  # LARGE
    return TOTAL


def shrunk():
    """Blocks that begin in malloc and are cut down to a size that pymalloc would serve."""
    out = [None] * (TOTAL // 4 // 433)
    source = bytes(400)
    for i in range(len(out)):
        out[i] = bytearray(2000)
        out[i][:] = source  # SHRUNK
    kept.append(out)
    return len(out) * out[0].__alloc__()


def mixed():
    """Keeps one in three of what a line allocates."""
    out = []
    for i in range(3 * TOTAL // 1000):
        block = bytes(967)  # MIXED
        if i % 3 == 0:
            out.append(block)
    kept.append(out)
    return len(out) * sys.getsizeof(block)


def lasting():
    """Gigabytes of small objects, of which one line keeps a steady trickle."""
    short, long = bytes(200), bytes(247)
    for _ in range(600_000):
        for _ in range(20):
            short + long  # PASSING
        kept.append(short + short)  # TRICKLE
    sizes = 20 * sys.getsizeof(bytes(447)), sys.getsizeof(kept[-1])
    return [600_000 * size for size in sizes]


def add_interpreter():
    kept.append(importlib.import_module("_xxsubinterpreters").create())


def storm():
    for _ in range(200):
        with mmap.mmap(-1, 2500 * mmap.PAGESIZE) as pages:
            pages[:: mmap.PAGESIZE] = bytes(2500)  # STORM
    return 200 * 2500 * mmap.PAGESIZE


def spike():
    block = bytes(3 * TOTAL)  # SPIKE
    return len(block)


def copy():
    source, copied = bytearray(50_000), bytearray(50_000)
    for _ in range(TOTAL // len(source)):
        copied[:] = source  # COPY
    return TOTAL


def mappings():
    reserved = mmap.mmap(-1, 1 << 30, flags=mmap.MAP_PRIVATE)  # RESERVED
    used = mmap.mmap(-1, 4 * TOTAL, flags=mmap.MAP_PRIVATE)  # USED
    with open(sys.executable, "rb") as file:
        on_disk = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)  # FILE
    brief = mmap.mmap(-1, 2 * TOTAL)  # BRIEF
    for at in range(0, TOTAL, mmap.PAGESIZE):
        used[at] = brief[at] = 1
    on_disk.find(b"no such text, so that every page is read")
    brief.close()
    kept.extend([reserved, used, on_disk])
    return TOTAL


def passing_mappings():
    """Each lives for about a millisecond, and has half of its pages touched."""
    for _ in range(300):
        with mmap.mmap(-1, 4 * MB) as pages:  # SHORT_LIVED
            pages[:: 2 * mmap.PAGESIZE] = bytes(2 * MB // mmap.PAGESIZE)
    return 300 * 2 * MB


def short_children():
    for _ in range(30):
        if os.fork() == 0:
            for _ in range(1000):
                bytes(20_000)  # CHILD
            time.sleep(0.03)
            for _ in range(1000):
                bytes(20_000)  # LAST_ACT
            os._exit(0)
        os.wait()
    return 30 * 1000 * 20_000


def native(path, kind):
    """Loads the library only now; `kind` names one of its ways to allocate."""
    take = ctypes.CDLL(path)["take_" + kind]
    take(ctypes.c_size_t(3000), ctypes.c_size_t(TOTAL // 3000))  # NATIVE
    return TOTAL


def release(path, kind):
    ctypes.CDLL(path)["release_" + kind]()


def throws(path):
    return ctypes.CDLL(path).failed_new_throws()


def plugin(path):
    return ctypes.CDLL(path).opens_its_neighbour()


def in_thread(block_signals):
    def work():
        if block_signals == "blocked":
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        results.append(medium())

    results = []
    thread = threading.Thread(target=work, name="worker")
    thread.start()
    thread.join()
    return results[0]


def keeps_pending():
    """Allocates with a SIGURG of its own waiting, and answers with who sent that."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGURG])
    os.kill(os.getpid(), signal.SIGURG)
    medium()
    senders = []
    while info := signal.sigtimedwait([signal.SIGURG], 0):
        senders.append(info.si_pid)
    return senders


def handle_sigurg():
    signal.signal(signal.SIGURG, lambda *_: sys.exit("disturbed: SIGURG"))


def forked():
    """The child allocates as its first act, and lives until the parent ends."""
    done, parent = os.pipe(), os.pipe()
    pid = os.fork()
    if pid == 0:
        medium()
        os.close(parent[1])
        os.write(done[1], b".")
        os.read(parent[0], 1)
        os._exit(0)
    os.read(done[0], 1)
    return pid


def execute():
    os.execv(sys.executable, [sys.executable, *sys.argv])


def drop():
    kept.clear()


def trace(switch):
    tracemalloc.start() if switch == "on" else tracemalloc.stop()


def traced(line):
    statistics = tracemalloc.take_snapshot().statistics("lineno")
    ours = [s for s in statistics if s.traceback[0].filename == __file__]
    return sum(s.size for s in ours if s.traceback[0].lineno == int(line))


def pointer_to_malloc():
    """The address and the value of a pointer of the program's own, which no hook may replace."""
    return ctypes.addressof(own_malloc), own_malloc.value


def checked_work():
    numbers = [str(number) * 20 for number in range(20000)]
    return sum(int(text[: len(text) // 20]) for text in numbers)


def crowd():
    """Threads that free each other's blocks, while the program loads libraries and forks."""

    def work():
        for turn in range(40000):
            shared[turn % 1000] = (bytes(turn % 700), [turn] * (turn % 90))

    shared = [None] * 1000
    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for name in ("_decimal", "_sqlite3", "_lzma", "_ssl"):
        with contextlib.suppress(ImportError):
            __import__(name)
        if os.fork() == 0:
            churn()
            os._exit(0)
        assert os.wait()[1] == 0
    for thread in threads:
        thread.join()
    return all(not any(data) and len(set(same)) < 2 for data, same in shared)


def greenlets():
    import gevent

    def work(depth):
        if depth:
            return sum(map(work, [depth - 1]))
        for _ in range(200):
            kept.append(bytes(30_000))  # GREENLET
            gevent.sleep(0)
        return 200 * 30_000

    return sum(job.get() for job in [gevent.spawn(work, depth) for depth in range(20)])


def sandbox(call="madvise", action="kill", *condition):
    """Adds a seccomp filter on one call. A condition is an argument's index and bits in it."""
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(seccomp.seccomp_init(0x7FFF0000))
    number = seccomp.seccomp_syscall_resolve_name(call.encode())
    result = {"kill": 0x80000000, "trap": 0x30000, "fail": 0x50001, "pretend": 0x50000}[action]
    index, bits = map(int, condition or (0, 0))
    has_bits = struct.pack("IIQQ", index, 7, bits, bits)
    assert seccomp.seccomp_rule_add_array(context, result, number, bool(bits), has_bits) == 0
    return seccomp.seccomp_load(context)


for name, *arguments in harness.requests():
    harness.answer(globals()[name](*arguments))
