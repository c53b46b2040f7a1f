"""What a parent and its children do that a lasting tracer would spoil, one for each request.

SIGCHLD has no handler. The kernel drops it, unless the parent is traced: then it wakes a thread.
"""

import contextlib
import ctypes
import hashlib
import os
import select
import signal
import socket
import struct
import subprocess
import tempfile
import threading
import time

from harness import answer, requests

PTRACE_TRACEME = 0
DATA = bytes(1 << 20)
SLOW_READER = "sleep .08; exec cat >/dev/null"
SLOW_WRITER = "head -c 100 /dev/zero; sleep .08; head -c 100 /dev/zero"
libc = ctypes.CDLL(None)


def send_all(fd, size):
    """Says the pid of a child, and sends bytes that the peer can work out for itself."""
    with subprocess.Popen(["sleep", "600"]) as child, socket.socket(fileno=int(fd)) as link:
        data = hashlib.shake_128().digest(int(size))
        answer(child.pid)
        link.sendall(data)


def send_file(link):
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(DATA)
        return os.sendfile(link.fileno(), file.fileno(), 0, len(DATA))


CALLS = {
    "write": lambda link: os.write(link.fileno(), DATA) == len(DATA),
    "writev": lambda link: os.writev(link.fileno(), [DATA[:10], DATA[10:]]) == len(DATA),
    "sendmsg": lambda link: link.sendmsg([DATA]) == len(DATA),
    "sendfile": lambda link: send_file(link) == len(DATA),
    "waitall": lambda link: len(link.recv(200, socket.MSG_WAITALL)) == 200,
}


def is_whole(name):
    ours, theirs = socket.socketpair()
    script = SLOW_WRITER if name == "waitall" else SLOW_READER
    with theirs:
        peer = subprocess.Popen(script, shell=True, stdin=theirs, stdout=theirs)
    with ours, peer, subprocess.Popen(["sleep", ".03"]):
        whole = CALLS[name](ours)
        ours.shutdown(socket.SHUT_WR)
    return whole


def short_calls():
    """The blocking calls that moved only part of their bytes when a child exited."""
    return [name for name in CALLS if not is_whole(name)]


def time_out(name):
    """Waits for 0.3 s while children exit, ten a second. Says whether any outlived the wait."""
    quiet, _peer = socket.socketpair()
    quiet.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 0, 300000))
    children = [subprocess.Popen(["sleep", str(tenths / 10)]) for tenths in range(1, 41)]
    with contextlib.suppress(BlockingIOError):
        quiet.recv(1) if name == "recv" else signal.sigtimedwait([signal.SIGUSR1], 0.3)
    outlived = children[-1].poll() is None
    for child in children:
        child.kill()
        child.wait()
    return outlived


def wake_bystander():
    """Says whether children's exits ended another thread's endless epoll_wait."""
    poller, events = select.epoll(), ctypes.create_string_buffer(64)
    wait = {"target": libc.epoll_wait, "args": (poller.fileno(), events, 1, -1), "daemon": True}
    sleepers = [threading.Thread(**wait) for _ in range(8)]
    for sleeper in sleepers:
        sleeper.start()
    for _ in range(20):
        exit_together(12)
    return not all(sleeper.is_alive() for sleeper in sleepers)


def exit_together(count):
    """While a tracer holds this thread for one child's signal, the next goes to another thread."""
    gate, opener = os.pipe()
    for _ in range(count):
        if not os.fork():
            os.close(opener)
            os._exit(len(os.read(gate, 1)))
    os.close(opener)
    os.close(gate)
    for _ in range(count):
        os.wait()


def in_child(step, pause_s):
    pid = os.fork()
    if not pid:
        time.sleep(pause_s)
        os._exit(step())
    return os.waitpid(pid, 0)[1]


def ask_to_be_traced():
    """The statuses of children that ask for their parent as a tracer, as crash handlers do."""
    pauses = (0, 0, 0, 0.02, 0.1)
    return [in_child(lambda: libc.ptrace(PTRACE_TRACEME, 0, 0, 0) != 0, each) for each in pauses]


def run_helper(path):
    """What a program prints when children execute it at once, and after a while."""
    out, into = os.pipe()

    def execute():
        os.dup2(into, 1)
        os.execl(path, "id", "-u")

    for pause_s in (0, 0.02, 0.1):
        in_child(execute, pause_s)
    os.close(into)
    with open(out) as said:
        return [int(line) for line in said]


for step, *args in requests():
    answer(globals()[step](*args))
