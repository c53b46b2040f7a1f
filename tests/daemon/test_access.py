"""Who may see and do what, asked by real users."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from daemon.helpers import (
    ALICE,
    BOB,
    CAROL,
    RefusedError,
    await_pids,
    await_samples,
    call,
    daemon_pid,
    fetch,
    live,
    only,
    pids,
    refusal,
    sudo,
    unique,
)
from support import interpreters, process, wait_until
from support.profiles import attach
from support.ways import also_by

READERS, MEMBER = 61100, 61004


def outcome(profd, method, user, groups=(), **parameters):
    try:
        call(profd, method, user, groups, **parameters)
    except RefusedError as refused:
        return refused.name
    return "ok"


def test_the_matrix(profd, worker):
    profd.config.write_text(f"group = {READERS}\n")
    target = worker(user=ALICE, name="web")
    profd.profd("attach", target.pid, env=sudo(BOB))
    people = {
        "stranger": (CAROL,),
        "owner": (ALICE,),
        "group": (MEMBER, [READERS]),
        "primary group": (READERS,),
        "starter": (BOB,),
    }
    methods = ["Fetch", "Reset", "Pause", "Resume", "Attach", "Detach"]
    got = {
        who: [outcome(profd, method, *ids, target="web") for method in methods]
        for who, ids in people.items()
    }
    assert got == {
        "stranger": ["NotFound"] * 4 + ["Denied", "NotFound"],
        "owner": ["ok"] + ["Denied"] * 5,
        "group": ["ok"] + ["Denied"] * 5,
        "primary group": ["ok"] + ["Denied"] * 5,
        "starter": ["ok"] * 4 + ["Denied", "ok"],
    }
    assert {outcome(profd, "Stop", *ids) for ids in people.values()} == {"Denied"}
    profd.profd("stop")
    profd.serve()
    listed = {who: len(call(profd, "List", *ids)["recordings"]) for who, ids in people.items()}
    assert listed == {**dict.fromkeys(people, 1), "stranger": 0}


def test_not_yours_looks_like_not_there(profd, worker):
    target = worker(user=ALICE, name="web")

    def answers():
        found = []
        for selector in ({}, {"id": 1}, {"target": "web"}, {"target": str(target.pid)}):
            with pytest.raises(RefusedError) as refused:
                call(profd, "Fetch", BOB, **selector)
            found.append(refused.value.args)
        return found

    profd.serve()
    before = answers()
    profd.profd("attach", target.pid)
    assert answers() == before


@also_by("held-no-bpf")
def test_in_a_service_of_several_users_each_sees_only_their_part(profd, program):
    source = f"""
if len(sys.argv) > 1 and sys.argv[1] != "master-secret": spin()
import subprocess
def start(uid):
    return subprocess.Popen([sys.executable, __file__, f"of-{{uid}}"], user=uid, group=uid).pid
children = [start({ALICE}), start({BOB})]
ready(); print(children, flush=True); spin()
"""
    master = program(source, "master-secret", name="web")
    alices, bobs = master.ask()
    profd.profd("attach", master.pid)
    await_pids(profd, "web", {master.pid, alices, bobs})
    for user in (ALICE, BOB, 0):
        await_samples(profd, user=user)
    profd.profd("detach", "web")
    for _ in ("before a restart", "after it"):
        everything, hers, his = fetch(profd), fetch(profd, ALICE), fetch(profd, BOB)
        assert not hers.keys() & his.keys() and hers.keys() | his.keys() < everything.keys()
        (seen,) = call(profd, "List", ALICE)["recordings"]
        assert (seen["pid"], seen["uid"], pids(seen)) == (alices, ALICE, {alices})
        assert seen["command"].endswith(f"of-{ALICE}") and "secret" not in json.dumps(seen)
        assert seen["stored_bytes"] == sum(map(len, hers.values()))
        rows = profd.report("--by", "process", "--mode", "wall", user=ALICE)["rows"]
        assert [row["pid"] for row in rows] == [alices]
        profd.profd("stop")
        profd.serve()


def test_only_root_attaches_by_default(profd, worker):
    target = worker(user=ALICE)
    profd.serve()
    said = refusal(profd, "attach", target.pid, user=ALICE, env=sudo(BOB))
    assert "needs root" in said and "nothing was touched" in said
    assert profd.recordings() == []


def test_users_attach_to_their_own_where_that_is_turned_on(profd, worker, program):
    profd.config.write_text("user-attach = yes\n")
    profd.serve()
    mine, theirs = worker(user=ALICE), worker(user=BOB)
    private = program(
        "import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); ready(); spin()", user=ALICE
    )
    capable = worker(
        wrapper=["setpriv", f"--reuid={ALICE}", f"--regid={ALICE}", "--clear-groups"]
        + ["--inh-caps=+net_bind_service", "--ambient-caps=+net_bind_service"]
    )
    assert "belongs to another user" in refusal(profd, "attach", theirs.pid, user=ALICE)
    assert "not dumpable" in refusal(profd, "attach", private.pid, user=ALICE)
    assert "holds privileges" in refusal(profd, "attach", capable.pid, user=ALICE)
    assert outcome(profd, "Attach", ALICE, unit=unique("none")) == "Denied"

    call(profd, "Attach", ALICE, target=str(mine.pid), starter_uid=BOB)
    await_samples(profd)
    assert fetch(profd, ALICE) and call(profd, "List", BOB)["recordings"] == []
    profd.profd("attach", mine.pid, "-r", "10", user=ALICE)
    assert only(profd)["rate_hz"] == 10

    profd.config.write_text("")
    os.kill(daemon_pid(profd), signal.SIGHUP)
    wait_until(lambda: not live(profd) and not profd.grip(mine.pid), "the end")


def test_a_user_cannot_change_roots_recording_of_their_process(profd, worker):
    profd.config.write_text("user-attach = yes\n")
    target = worker(user=ALICE)
    profd.profd("attach", target.pid)
    said = profd.profd("attach", target.pid, "-r", "1", "-d", "1ms", user=ALICE).stderr
    assert "only root may change" in said
    assert (only(profd)["rate_hz"], only(profd)["state"]) == (99, "recording")


@pytest.mark.parametrize("attacher", [None, ALICE])
@also_by("kernel", "brief")
def test_what_runs_after_a_setuid_exec_is_not_the_users_to_see(profd, program, scratch, attacher):
    # Setuid to a user who owns nothing, and only for Alice to run.
    setuid = scratch / "python3"
    shutil.copy(interpreters.SYSTEM, setuid)
    os.chown(setuid, CAROL, ALICE)
    setuid.chmod(0o4750)
    after = "import os\ndef privileged():\n while 1: pass\nprint(os.geteuid(), flush=True)\n"
    source = f"ready(); input(); os.execv('{setuid}', ['python3', '-c', {after!r} 'privileged()'])"
    profd.config.write_text("user-attach = yes\n")
    profd.serve()
    target = program(source, user=ALICE)
    profd.profd("attach", target.pid, user=attacher)
    assert target.ask() == CAROL
    target.burn(1.5)

    def sees_it(user):
        return "privileged" in profd.profctl("report", "--json", user=user, check=False).stdout

    if attacher is None:
        wait_until(lambda: sees_it(None), "root to see it")
    else:
        wait_until(lambda: not profd.reads(target.pid), "the release")
        assert not process.tracers(target.pid)
        assert not sees_it(None)
    assert call(profd, "List", ALICE)["recordings"] and not sees_it(ALICE)
    assert call(profd, "List", CAROL)["recordings"] == []


@also_by("kernel", "brief")
def test_what_runs_after_a_change_of_user_is_not_the_old_users_to_see(profd, program):
    # In a user namespace Alice can become Bob, yet holds no privilege that would make her root's.
    source = """
import ctypes
assert ctypes.CDLL(None).unshare(0x10000000) == 0
def as_alice():
    while time.thread_time() < 0.3: pass
def as_bob():
    while True: pass
ready(); input(); as_alice(); os.setresuid(1, 1, 1); print(0, flush=True); as_bob()
"""
    target = program(source, user=ALICE)
    Path(f"/proc/{target.pid}/uid_map").write_text(f"0 {ALICE} 1\n1 {BOB} 1\n")
    attach(profd, target.pid)
    target.ask()
    assert process.status(target.pid)["Uid"].split() == [str(BOB)] * 4

    def functions(user):
        return {row["function"] for row in profd.report("--by", "function", user=user)["rows"]}

    target.burn(1.2)
    wait_until(lambda: "as_bob" in functions(None), "root to see it", interval=0.2)
    profd.profd("detach", "--all")
    assert functions(ALICE) & {"as_alice", "as_bob"} == {"as_alice"}


def test_a_plain_user_runs_a_daemon_for_their_own_processes(profd, worker):
    mine, theirs = worker(user=ALICE), worker(user=BOB)
    assert "set PROFD_SOCKET and PROFD_STATE_DIR" in refusal(profd, "attach", mine.pid, user=ALICE)
    os.chown(profd.root, ALICE, ALICE)
    profd.profd("attach", mine.pid, user=ALICE)
    assert process.status(daemon_pid(profd))["Uid"].split() == [str(ALICE)] * 4
    await_samples(profd)
    assert "belongs to another user" in refusal(profd, "attach", theirs.pid, user=ALICE)
    assert "only for the user who runs it" in refusal(profd, "attach", theirs.pid, user=BOB)
    assert call(profd, "List", BOB)["recordings"] == []
    profd.profd("stop", user=ALICE)


def test_root_takes_over_a_users_recording_and_gives_the_user_no_more(profd, worker):
    profd.config.write_text("user-attach = yes\n")
    profd.serve()
    target = worker(user=ALICE)
    profd.profd("attach", target.pid, user=ALICE)
    profd.profd("attach", target.pid)
    assert outcome(profd, "Fetch", ALICE) == "ok"
    assert outcome(profd, "Detach", ALICE) == "Denied"
