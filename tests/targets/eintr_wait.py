"""Native code blocks in epoll_wait and does not retry on EINTR, which any ptrace stop causes."""

import ctypes
import errno
import select
import sys

from harness import lifetime, ready

libc = ctypes.CDLL(None, use_errno=True)
poller, events = select.epoll(), ctypes.create_string_buffer(64)
fd, interrupted = poller.fileno(), 0
ready()
for _ in lifetime():
    result = libc.epoll_wait(fd, events, 1, 200)  # WAIT
    interrupted += result < 0 and ctypes.get_errno() == errno.EINTR
sys.exit(f"disturbed: {interrupted} waits failed with EINTR" if interrupted else 0)
