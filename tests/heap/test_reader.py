"""A reader has no say in which pointers the agent swaps. The test speaks on the reader's socket."""

import ctypes
import os
import socket
import struct

from pytest import approx

from support.agents import await_agent, role_pid
from support.profiles import on_line

PIDFD_GETFD, READER_TRACER_FD = 438, 4
IMAGE, BODY_WORDS = 1, 128


def socket_to_tracer(reader):
    pidfd = os.pidfd_open(reader)
    copy = ctypes.CDLL(None).syscall(PIDFD_GETFD, pidfd, READER_TRACER_FD, 0)
    os.close(pidfd)
    return socket.socket(fileno=copy)


def test_no_message_of_a_readers_changes_a_pointer(profd, spawn):
    target = spawn("allocations")
    address, value = target.ask("pointer_to_malloc")
    profd.profd("attach", target.pid, "--heap")
    await_agent(target)

    with socket_to_tracer(role_pid(profd, "reader")) as link:
        for kind in range(16):
            for words in ([address, value, 0], [1, address, value], [address]):
                body = (words * BODY_WORDS)[:BODY_WORDS]
                link.send(struct.pack(f"II{BODY_WORDS}Q", kind, IMAGE, *body))
                target.ask("churn")
    profd.profd("attach", target.pid, "--no-heap")
    profd.profd("attach", target.pid, "--heap")
    await_agent(target)

    size = target.ask("large")
    assert on_line(profd.report(), target, "LARGE", "live_bytes") == approx(size, rel=0.01)
    assert target.ask("pointer_to_malloc") == [address, value]
    target.finish()
