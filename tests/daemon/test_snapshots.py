"""The method Snapshot: which processes it means, who may ask, and what it leaves behind."""

import json
import subprocess

import pytest

from daemon.helpers import ALICE, BOB, Link, RefusedError, call, only, sudo
from support import process, wait_until


def dumped(profd, *args, **options):
    answer = json.loads(profd.profctl("dump", "--json", *args, **options).stdout)
    return [each["pid"] for each in answer["processes"]]


def refusal(profd, *args, status=1, **options):
    done = profd.profctl("dump", *args, check=False, **options)
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    return done.stderr


def test_a_target_is_a_pid_its_descendants_or_a_recording(profd, family):
    parent = family()
    both = [parent.pid, parent.child]
    assert dumped(profd, parent.pid) == [parent.pid]
    assert dumped(profd, "-s", "-p", parent.pid) == both
    assert "name a process" in refusal(profd, status=2)

    profd.profd("attach", parent.pid, "--name", "web")
    wait_until(lambda: dumped(profd, "web") == both, "both processes")
    assert dumped(profd) == both
    assert dumped(profd, parent.child) == [parent.child]
    assert "no recording named" in refusal(profd, "wbe")


def test_a_unit_needs_no_recording(profd, own_slice, worker):
    target = worker()
    unit = own_slice / f"{own_slice.stem}.service"
    unit.mkdir()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        for pid in (target.pid, other.pid):
            (unit / "cgroup.procs").write_text(str(pid))
        assert dumped(profd, "--unit", own_slice.stem) == [target.pid]
        assert "is not CPython; nothing was touched" in refusal(profd, other.pid)
    assert "there is no process" in refusal(profd, other.pid)
    assert "not core dumps" in refusal(profd, "--core", "core", status=2)


def test_a_dump_needs_the_right_to_attach_and_not_just_to_read(profd, worker):
    alices, bobs = worker(user=ALICE), worker(user=BOB)
    daemon = profd.serve()
    profd.profd("attach", bobs.pid, "--name", "web", env=sudo(ALICE))
    for target in (alices.pid, bobs.pid, "web"):
        assert "attaching needs root" in refusal(profd, target, user=ALICE)

    profd.profd("stop")
    daemon.wait()
    profd.config.write_text("user-attach = yes\n")
    profd.serve()
    assert dumped(profd, alices.pid, user=ALICE) == [alices.pid]
    for target in (bobs.pid, "web"):
        assert "belongs to another user" in refusal(profd, target, user=ALICE)
    assert "only root" in refusal(profd, "--unit", "web", user=ALICE)


def test_without_a_daemon_a_user_gets_no_more_than_they_have(profd, worker):
    assert "Try again with sudo" in refusal(profd, worker(user=BOB).pid, user=ALICE)


def test_values_reach_neither_the_store_nor_the_log(profd, spawn):
    target = spawn("stuck")
    target.ask("values")
    profd.profd("attach", target.pid)
    assert "hunter2-hunter2" in profd.profctl("dump", "--locals").stdout
    profd.profd("stop")
    files = [path for path in profd.root.rglob("*") if path.is_file()]
    assert any(path.suffix == ".db" for path in files)
    assert not [path for path in files if b"hunter2" in path.read_bytes()]


def test_dumps_at_once_or_given_up_leave_the_process_free_to_be_recorded(profd, spawn):
    target = spawn("chains")
    daemon = profd.serve()
    command = [profd.profctl_path, "dump", str(target.pid)]
    dumps = [subprocess.Popen(command, env=profd.env, stdout=subprocess.PIPE) for _ in range(4)]
    for each in dumps:
        assert b"<module> (chains.py" in each.communicate()[0]
    with Link(profd) as link:
        link.send("Snapshot", target=str(target.pid), kind="dump")
        profd.recordings()
    wait_until(lambda: set(profd.processes()) == {daemon.pid}, "the snapshot to end")
    wait_until(lambda: not process.children(daemon.pid), "its processes to be collected")

    dumps = [subprocess.Popen(command, env=profd.env, stdout=subprocess.DEVNULL) for _ in range(4)]
    profd.profd("attach", target.pid)
    assert [each.wait() for each in dumps] == [0] * 4
    assert only(profd)["trigger"] != "nonblocking"
    target.finish()


@pytest.mark.parametrize(
    ("parameters", "error"),
    [({}, "BadRequest"), ({"kind": "dump", "settings": {"x": "y" * 3000}}, "LimitPassed")],
)
def test_a_bad_request_is_refused(profd, worker, parameters, error):
    profd.serve()
    with pytest.raises(RefusedError) as refused:
        call(profd, "Snapshot", target=str(worker().pid), **parameters)
    assert refused.value.name == error
