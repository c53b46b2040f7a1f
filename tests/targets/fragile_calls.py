"""System calls that a stop or a signal would break, between bursts of work, with no retry.

argv[2] names the call. Exits with a count of those that failed or came up short.
"""

import ctypes
import errno
import os
import select
import signal
import socket
import struct
import subprocess
import sys
import time

from harness import lifetime, ready

libc = ctypes.CDLL(None, use_errno=True)
poller, (quiet, _peer) = select.epoll(), socket.socketpair()
quiet.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 0, 1000))
zero = os.open("/dev/zero", os.O_RDONLY)
space = ctypes.create_string_buffer(4 << 20)


def uninterrupted(result):
    return result >= 0 or ctypes.get_errno() != errno.EINTR


def epoll():
    return uninterrupted(libc.epoll_wait(poller.fileno(), space, 1, 1))


def receive():
    return uninterrupted(libc.recv(quiet.fileno(), space, 1, 0))


def read():
    return libc.read(zero, space, len(space)) == len(space)


def random():
    return libc.getrandom(space, 1 << 18, 0) == 1 << 18


def child_exit():
    """The kernel drops an ignored SIGCHLD, but queues it, and wakes the waiter, if it is traced."""
    child = os.posix_spawn("/bin/sleep", ["sleep", "0.01"], {})
    start = time.monotonic()
    whole = uninterrupted(libc.epoll_wait(poller.fileno(), space, 1, 40))
    early = time.monotonic() - start < 0.04
    if sys.argv[2] == "child_exit":
        os.waitpid(child, 0)
    return whole and not early


def ignored_child_exit():
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    return child_exit()


def write():
    """One child exits while the pipe is full; only then does another start to empty it."""
    out, into = os.pipe()
    counter = subprocess.Popen("sleep 0.06; wc -c", shell=True, stdin=out, stdout=subprocess.PIPE)
    early = subprocess.Popen(["sleep", "0.02"])
    wrote = libc.write(into, space, len(space))
    os.close(out)
    os.close(into)
    early.wait()
    return wrote == int(counter.communicate()[0]) == len(space)


call, made, broken = globals()[sys.argv[2]], 0, 0
ready()
for _ in lifetime():
    # Bursts of every length put the call at every distance from a sample.
    sum(range(made * 7919 % 60000))  # HOT
    made += 1
    broken += not call()
sys.exit(f"disturbed: {broken} of {made} calls broke" if broken else 0)
