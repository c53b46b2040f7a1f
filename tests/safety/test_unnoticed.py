"""A process with children cannot tell that it is profiled.

Each target is alone at the attach, so it is held until its first child. Each test runs with no
profd too, which shows that it asks for no more than the kernel gives.
"""

import hashlib
import os
import shutil
import socket

import pytest

from support import process, wait_until
from support.profiles import attach
from support.ways import with_and_without_bpf

ALICE, CAROL = 61001, 61003

pytestmark = with_and_without_bpf


@pytest.fixture
def alone_and_profiled(profd, spawn):
    """Calls check(target) on a process that is left alone, and then on one that is profiled."""

    def run(check):
        check(spawn("parenting"))
        target = spawn("parenting")
        attach(profd, target.pid)
        check(target)
        assert profd.recordings()[0]["state"] == "recording"
        target.finish()

    return run


@pytest.mark.parametrize("profiled", [False, True], ids=["alone", "profiled"])
def test_no_byte_is_sent_twice_when_the_tracer_dies_in_mid_write(profd, spawn, profiled):
    def await_full_socket():
        ours.recv(1, socket.MSG_PEEK)
        wait_until(lambda: process.state(target.pid) == "S", "the write to block")

    wanted = hashlib.shake_128().digest(4 << 20)
    ours, theirs = socket.socketpair()
    with theirs:
        fd = theirs.fileno()
        target = spawn("parenting", pass_fds=[fd])
    if profiled:
        attach(profd, target.pid)
    with ours, ours.makefile("rb") as stream:
        ours.settimeout(process.PATIENCE_S)
        child = target.ask(f"send_all {fd} {len(wanted)}")
        await_full_socket()
        process.kill(child)
        wait_until(lambda: process.state(child) == "Z", "the child's exit")
        got = stream.read(1 << 20)
        await_full_socket()
        tracers = [pid for pid, words in profd.processes().items() if "--role=tracer" in words]
        assert bool(tracers) == profiled
        for tracer in tracers:
            process.kill(tracer)
        wait_until(lambda: not any(map(process.alive, tracers)), "the tracer's death")
        got += stream.read()

    assert len(got) == len(wanted)
    assert hashlib.sha1(got).digest() == hashlib.sha1(wanted).digest()


def test_a_blocking_call_moves_all_its_bytes_when_a_child_exits(alone_and_profiled):
    def check(target):
        assert target.ask("short_calls") == []

    alone_and_profiled(check)


@pytest.mark.parametrize("call", ["recv", "sigtimedwait"])
def test_a_timeout_does_not_start_afresh_when_a_child_exits(alone_and_profiled, call):
    def check(target):
        assert target.ask(f"time_out {call}"), "the wait lasted for as long as children exited"

    alone_and_profiled(check)


def test_a_childs_exit_does_not_end_another_threads_wait(alone_and_profiled):
    def check(target):
        assert not target.ask("wake_bystander")

    alone_and_profiled(check)


def test_a_child_can_ask_to_be_traced_by_its_parent(alone_and_profiled):
    def check(target):
        assert set(target.ask("ask_to_be_traced")) == {0}

    alone_and_profiled(check)


def test_a_setuid_helper_keeps_its_rights_under_a_users_own_daemon(profd, spawn, scratch):
    if process.yama_scope() > 0:
        pytest.skip("Yama keeps a user from attaching")
    # Setuid to a user who owns nothing, and only for Alice to run.
    helper = shutil.copy(shutil.which("id"), scratch)
    os.chown(helper, CAROL, ALICE)
    os.chmod(helper, 0o4750)
    os.chown(profd.root, ALICE, ALICE)
    target = spawn("parenting", user=ALICE)
    assert set(target.ask(f"run_helper {helper}")) == {CAROL}

    profd.profd("attach", target.pid, user=ALICE)
    assert set(target.ask(f"run_helper {helper}")) == {CAROL}
    target.finish()
