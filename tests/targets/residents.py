"""Memory that is no leak: fragments, a table that forked workers unshare, and what is no heap.

Each request changes the memory in one way, and answers with what the process can say of it.
"""

import ctypes
import mmap
import os
import re
import sys
import tempfile
import threading

from harness import answer, requests

MB = 1 << 20
PR_SET_DUMPABLE = 4
KEPT, WORKERS = [], []
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
libc.free.argtypes = [ctypes.c_void_p]


class MallocInfo(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_size_t)
        for name in "arena ordblks smblks hblks hblkhd usmblks fsmblks used free keepcost".split()
    ]


def pymalloc_says():
    """The free bytes in pymalloc's arenas, or None where it is not in use."""
    with tempfile.TemporaryFile() as file:
        usual = os.dup(2)
        os.dup2(file.fileno(), 2)
        sys._debugmallocstats()
        os.dup2(usual, 2)
        file.seek(0)
        text = file.read().decode().replace(",", "")
    found = re.findall(
        r"^(?:# bytes in available blocks|\d+ unused pools .*?) += +(\d+)", text, re.M
    )
    return sum(map(int, found)) if found else None


def fragment(batch_bytes):
    """One object in 25 outlives its batch and pins its pool."""
    kept = []
    for size in range(32, 480, 16):
        batch = [bytes(size) for _ in range(int(batch_bytes) // (size + 33))]
        kept += batch[::25]
        del batch
    KEPT.append(kept)
    blocks = sum(-(-sys.getsizeof(each) // 16) * 16 for each in kept)
    return {"kept": blocks + sys.getsizeof(kept), "pymalloc_free": pymalloc_says()}


def fragment_malloc():
    """Of the blocks that it frees, the small ones stay in fast bins and look as if in use."""
    libc.mallinfo2.restype = MallocInfo
    before, sizes = libc.mallinfo2(), [2000] * 20_000 + [100] * 100_000
    blocks = (ctypes.c_void_p * len(sizes))()
    for index, size in enumerate(sizes):
        blocks[index] = ctypes.memset(libc.malloc(size), 1, size)
    for index in range(len(sizes)):
        if index % 4:
            libc.free(blocks[index])
    del sizes, blocks
    after = libc.mallinfo2()
    return {"used": after.used - before.used, "free": after.free, "fast": after.fsmblks}


def buffers():
    """The second takes no memory until it is written."""
    KEPT.extend([bytearray(b"x") * (30 * MB), bytes(500 * MB)])
    KEPT.append(ctypes.memset(libc.malloc(20 * MB), 1, 20 * MB))
    return {"objects": 30 * MB, "other": 20 * MB}


def arrays():
    """It is never written, and so takes no memory."""
    import numpy

    KEPT.append(numpy.zeros(1 << 27))


def mappings():
    private, shared = mmap.mmap(-1, 24 * MB, mmap.MAP_PRIVATE), mmap.mmap(-1, 16 * MB)
    for each in (private, shared):
        for at in range(0, len(each), 4096):
            each[at] = 1
    KEPT.extend([private, shared])
    return {"private": len(private), "shared": len(shared)}


def stacks():
    """Each thread fills 2 MB of its stack, well below where it stands."""
    ready = threading.Barrier(5)
    libc.pthread_self.restype = ctypes.c_void_p

    def fill():
        ctypes.memset(libc.pthread_self() - 3 * MB, 1, 2 * MB)
        ready.wait()
        threading.Event().wait()

    threading.stack_size(8 * MB)
    for _ in range(4):
        threading.Thread(target=fill, daemon=True).start()
    ready.wait()
    return 8 * MB


def preload(count):
    KEPT.append([(n, str(n) * 3) for n in range(int(count))])


def preload_buffer(megabytes):
    KEPT.append(bytearray(b"x") * (int(megabytes) * MB))


def read():
    """Its reference counts write to every page of the table."""
    size = 0
    for _, text in KEPT[0]:  # READ
        size += len(text)


def write(megabytes):
    for at in range(0, int(megabytes) * MB, 4096):
        KEPT[0][at] = 1


def own():
    """Parent and workers put different data at the same addresses."""
    KEPT.append([os.urandom(400) for _ in range(50_000)])


def become(uid):
    """As a server's worker does, but it stays open to its new user."""
    os.setgid(int(uid))
    os.setuid(int(uid))
    libc.prctl(PR_SET_DUMPABLE, 1, 0, 0, 0)


def fork():
    for _ in range(2):
        (orders, to_worker), (from_worker, replies) = os.pipe(), os.pipe()
        if not (pid := os.fork()):
            while words := os.read(orders, 100).decode().split():
                globals()[words[0]](*words[1:])
                os.write(replies, b".")
            os._exit(0)
        WORKERS.append((pid, to_worker, from_worker))
    return [pid for pid, *_ in WORKERS]


def workers(*words):
    for _, to_worker, from_worker in WORKERS:
        os.write(to_worker, " ".join(words).encode())
        os.read(from_worker, 1)


for name, *arguments in requests():
    answer(globals()[name](*arguments))
