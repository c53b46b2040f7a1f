"""Units, cgroups and rules. Each rule here names something that only its own test has."""

import os
import signal

import pytest

from daemon.helpers import (
    ALICE,
    BOB,
    await_pids,
    await_samples,
    call,
    daemon_pid,
    live,
    only,
    pids,
    refusal,
    unified_cgroups,
    unique,
)
from support import interpreters, process, wait_until


def inside(folder):
    """A wrapper that starts a program in that cgroup."""
    folder.mkdir(parents=True, exist_ok=True)
    return ["sh", "-c", f'echo $$ > {folder}/cgroup.procs && exec "$@"', "sh"]


def reload(profd, text):
    def reloads():
        return profd.log().count("reloaded") + profd.log().count("stays in force")

    before = reloads()
    profd.config.write_text(text)
    os.kill(daemon_pid(profd), signal.SIGHUP)
    wait_until(lambda: reloads() > before, "the reload")


def test_a_unit_is_followed_across_its_restart(own_slice, profd, worker, family):
    name = unique("web")
    unit = inside(own_slice / f"{name}.service")
    first, helper = family(wrapper=unit), worker(wrapper=unit)
    neighbour = worker(wrapper=inside(own_slice / f"{name}2.service"))
    impostor = worker(wrapper=inside(own_slice / f"other.service/{name}.service"))
    profd.profd("attach", "--unit", name)
    await_pids(profd, name, {first.pid, first.child, helper.pid})
    first.kill()
    helper.kill()
    await_pids(profd, name, set())
    second = worker(wrapper=unit)
    recording = await_pids(profd, name, {second.pid})
    assert (recording["unit"], recording["pid"]) == (f"{name}.service", second.pid)
    assert not profd.grip(neighbour.pid, impostor.pid)
    profd.profd("attach", "--unit", f"{name}.service", "-r", "50")
    profd.profd("stop")
    profd.serve()
    await_samples(profd)
    profd.profd("detach", "--unit", name)
    assert (only(profd)["state"], only(profd)["rate_hz"]) == ("ended", 50)


@pytest.mark.parametrize("spelling", ["{folder}/app/", "/{name}/app", "{name}//app"])
def test_a_cgroup_includes_those_below_it(own_slice, profd, worker, spelling):
    top = worker(wrapper=inside(own_slice / "app"))
    below = worker(wrapper=inside(own_slice / "app/workers"))
    worker(wrapper=inside(own_slice / "apple"))
    profd.profd("attach", "--cgroup", spelling.format(folder=own_slice, name=own_slice.name))
    await_pids(profd, "app", {top.pid, below.pid})


def test_a_unit_with_no_process_is_refused(profd):
    name = unique("none")
    assert f"no process runs in {name}.service" in refusal(profd, "attach", "--unit", name)
    assert "no process runs" in refusal(profd, "attach", "--cgroup", unified_cgroups() / name)
    assert profd.recordings() == []


def test_a_rule_gathers_processes_as_they_appear(profd, worker):
    mark = unique("mark")
    profd.config.write_text(f"[rule jobs]\ncommand = {mark}\nlabel = a=1\nlabel = b=2\n")
    early = worker(mark)
    profd.serve()
    await_pids(profd, "jobs", {early.pid})
    late = worker("--flag", mark, "more")
    recording = await_pids(profd, "jobs", {early.pid, late.pid})
    assert (recording["rate_hz"], recording["labels"]) == (19, {"a": "1", "b": "2"})
    assert recording["trigger"] == "kernel" and not process.tracers(early.pid)
    await_samples(profd)


@pytest.mark.parametrize("key", ["user", "executable", "unit", "cgroup"])
def test_every_key_of_a_rule_must_match(own_slice, profd, worker, scratch, key):
    mark = unique("mark")
    (scratch / "venv-python").symlink_to(interpreters.SYSTEM)
    unit = inside(own_slice / f"{mark}.service")
    value, fitting, other = {
        "user": (ALICE, {"user": ALICE}, {"user": BOB}),
        "executable": ("venv-*", {"python": scratch / "venv-python"}, {}),
        "unit": (f"{mark[:-1]}?", {"wrapper": unit}, {}),
        "cgroup": (own_slice, {"wrapper": unit}, {}),
    }[key]
    profd.config.write_text(f"[rule r]\ncommand = {mark}\n{key} = {value}\n")
    passed_over = [worker(mark, **other), worker(**fitting)]
    wanted = worker(mark, **fitting)
    profd.serve()
    await_pids(profd, "r", {wanted.pid})
    await_samples(profd)
    assert not profd.grip(*(each.pid for each in passed_over))


def test_a_process_that_was_detached_by_hand_stays_detached(profd, worker, family):
    mark = unique("mark")
    profd.config.write_text(f"[rule r]\ncommand = {mark}\n")
    detached = family(mark)
    profd.serve()
    await_pids(profd, "r", {detached.pid, detached.child})
    profd.profd("detach", "r")
    second = worker(mark)
    await_pids(profd, "r", {second.pid})
    profd.profd("stop")
    third = worker(mark)
    profd.serve()
    await_pids(profd, "r", {second.pid, third.pid})
    assert not profd.grip(detached.pid, detached.child)
    assert len(profd.recordings()) == 2


def test_a_rule_passes_over_what_is_recorded(profd, worker):
    mark = unique("mark")
    mine, other = worker(mark, name="mine"), worker(mark)
    profd.profd("attach", mine.pid)
    reload(profd, f"[rule first]\ncommand = {mark}\n[rule second]\ncommand = {mark}\n")
    await_pids(profd, "first", {other.pid})
    await_samples(profd, "first")
    assert {name: pids(each) for name, each in live(profd).items()} == {
        "mine": {mine.pid},
        "first": {other.pid},
    }


def test_reloading(profd, worker):
    mark = unique("mark")
    target = worker(mark)
    profd.serve()
    reload(profd, f"[rule r]\ncommand = {mark}\nlabel = old=1\n")
    await_pids(profd, "r", {target.pid})

    reload(profd, f"[rule r]\ncommand = {mark}\nrate = 40\n")
    assert (only(profd)["rate_hz"], only(profd)["labels"]) == (40, {})

    reload(profd, f"[rule r]\ncommand = {mark}\nrate = fast\n")
    assert f"{profd.config}:3: rate" in profd.log()
    assert f"{profd.config}:3: rate" in call(profd, "List")["notes"][0]
    assert (only(profd)["state"], only(profd)["rate_hz"]) == ("recording", 40)

    reload(profd, "")
    wait_until(lambda: not profd.grip(target.pid), "the release")
    assert only(profd)["state"] == "ended" and call(profd, "List")["notes"] == []
