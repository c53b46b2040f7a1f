"""Wrong requests, the stated limits, and clients that stall or flood."""

import socket
import sqlite3
from contextlib import ExitStack, closing, suppress

import pytest

from daemon.helpers import ALICE, BOB, Link, RefusedError, await_samples, call, refusal
from support import wait_until


def refused(link):
    with pytest.raises(RefusedError) as caught:
        link.reply()
    return caught.value


def test_a_wrong_request_is_answered_and_the_connection_stays_usable(profd):
    profd.serve()
    attach = b'{"method":"io.profd.Attach","parameters":'
    with Link(profd) as link:
        for frame, name in [
            (b"", "BadRequest"),
            (b"\xff{", "BadRequest"),
            (b"[" * 10000, "BadRequest"),
            (b"[]", "BadRequest"),
            (b'{"method":"io.profd.Dance"}', "Unsupported"),
            (b'{"method":"io.profd.List","parameters":3}', "BadRequest"),
            (b'{"method":"io.profd.List","parameters":{"id":1}}', "BadRequest"),
            (b'{"method":"io.profd.Fetch","parameters":{"after":-1}}', "BadRequest"),
            (b'{"method":"io.profd.Fetch","parameters":{"id":1,"unit":"a"}}', "BadRequest"),
            (attach + b"{}}", "BadRequest"),
            (attach + b'{"target":"99999999999999999999"}}', "BadRequest"),
            (attach + b'{"target":"a","options":{"rate_hz":"9"}}}', "BadRequest"),
            (attach + b'{"target":"a","options":{"telepathy":true}}}', "Unsupported"),
        ]:
            link.socket.sendall(frame + b"\0")
            assert refused(link).name == name, frame
        assert link.call("List") == {"recordings": [], "notes": []}


def test_requests_sent_ahead_are_answered_after_a_half_close(profd):
    profd.serve()
    with Link(profd) as link:
        link.send("Fetch")
        link.send("List")
        link.socket.shutdown(socket.SHUT_WR)
        assert refused(link).name == "NotFound"
        assert link.reply()["recordings"] == [] and link.file.read() == b""


def test_the_size_of_a_request(profd):
    profd.serve()
    request = b'{"method":"io.profd.List"}'
    with Link(profd) as link:
        link.socket.sendall(request.ljust(65536) + b"\0")
        assert link.reply()["recordings"] == []
        link.socket.sendall(request.ljust(65537))
        assert refused(link).args == ("LimitPassed", "a request has at most 65536 bytes")


def test_connections_for_each_user_and_for_all(profd):
    profd.serve()
    with ExitStack() as stack:
        links = [stack.enter_context(Link(profd, ALICE)) for _ in range(33)]
        assert "at most 32 connections" in refused(links[-1]).message
        assert "at most 32 connections" in profd.profctl("status", user=ALICE, check=False).stderr
        links = [stack.enter_context(Link(profd, BOB + i // 32)) for i in range(512 - 32 + 1)]
        assert "at most 512 connections" in refused(links[-1]).message
        assert links[-2].call("List") == call(profd, "List")
    wait_until(lambda: profd.profctl("status", user=ALICE, check=False).returncode == 0, "room")


def test_recordings_for_each_user(profd, program, worker):
    profd.config.write_text("user-attach = yes\n")
    profd.serve()
    source = "kids = [os.fork() or time.sleep(100) or os._exit(0) for _ in range(17)]\n"
    children = program(
        source + "ready(); print(kids, flush=True); time.sleep(100)", user=ALICE
    ).ask()
    profd.profd("attach", *children[:16], user=ALICE)
    assert "at most 16 live recordings" in refusal(profd, "attach", children[16], user=ALICE)
    profd.profd("attach", worker(user=BOB).pid, user=BOB)
    profd.profd("detach", children[0], user=ALICE)
    profd.profd("attach", children[16], user=ALICE)


def bytes_read(pid):
    with open(f"/proc/{pid}/io") as counts:
        return int(counts.readline().split()[1])


def test_stalled_and_flooding_clients_hold_up_nobody(profd, worker):
    profd.profd("attach", worker(name="old").pid)
    profd.profd("detach", "old")
    profd.profd("stop")
    with closing(sqlite3.connect(profd.state / "profd.db")) as store, store:
        store.execute("DELETE FROM chunks")
        insert = (
            "INSERT INTO chunks (id, first_id, last_id, recording, uid, start_ns, end_ns, data)"
            " VALUES (?1, ?1, ?1, 1, 0, unixepoch() * 1000000000, unixepoch() * 1000000000, ?2)"
        )
        store.executemany(insert, ([i + 1, bytes([i]) * 200_000] for i in range(200)))
    daemon = profd.serve()
    with Link(profd) as stalled, Link(profd, ALICE) as mumbling, Link(profd, BOB) as flooding:
        stalled.send("Fetch", target="old")
        mumbling.socket.sendall(b'{"method":')
        flooding.socket.settimeout(0.5)
        sent = 0
        with suppress(TimeoutError):
            while sent < 20e6:
                sent += flooding.socket.send(b'{"method":"io.profd.List"}\0' * 1000)
        assert sent < 20e6, "the daemon reads requests whose answers it cannot send"
        assert bytes_read(daemon.pid) < 10e6, "the daemon read ahead in the 40 MB of chunks"

        profd.profd("attach", worker(name="new").pid)
        await_samples(profd, "new")
        stalled.reply()
        assert list(stalled.chunks.values()) == [bytes([i]) * 200_000 for i in range(200)]


def test_a_client_that_leaves_in_mid_call_does_no_harm(profd, worker):
    target = worker()
    profd.serve()
    for method, held in [("Attach", True), ("Pause", False), ("Resume", True), ("Detach", False)]:
        with Link(profd) as link:
            link.send(method, target=str(target.pid))
        wait_until(
            lambda held=held: profd.recordings() and bool(profd.grip(target.pid)) == held, method
        )
