"""profd as a container beside the program's, as in a sidecar or under `kubectl debug`.

The two share a pid namespace, in which the program is the first process, and nothing else.
tests/kubernetes/run does the same in real pods.
"""

import json
import re
from pathlib import Path

import pytest
from pytest import approx

from daemon.helpers import remove_cgroup, unique
from support import process
from support.interpreters import SYSTEM
from support.profiles import FULL_RATE, lost_share, share

ALICE = 61001
MB = 1 << 20


def start_pod(spawn, script, before=(), within=()):
    own = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
    target = spawn(script, wrapper=[*before, *own, *within])
    (target.inner,) = process.children(target.pid)
    return target


def beside(target, *capabilities, namespaces=()):
    """A wrapper for a command of root's that has only these capabilities."""
    kept = ",".join(["-all", *(f"+{name}" for name in capabilities)])
    enter = ["nsenter", "--target", target.inner, "--pid", "unshare", "--mount-proc", *namespaces]
    return [*enter, "setpriv", f"--bounding-set={kept}", "--inh-caps=-all", "--no-new-privs"]


def as_alice():
    return ["setpriv", f"--reuid={ALICE}", f"--regid={ALICE}", "--clear-groups"]


def test_sys_ptrace_alone_finds_the_hot_line_and_says_what_it_lacks(profd, spawn):
    target = start_pod(spawn, "shares")
    container = beside(target, "sys_ptrace")
    daemon = profd.serve(wrapper=container)
    said = profd.run([*container, "profd", "attach", 1, *FULL_RATE]).stderr
    paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    assert ("perf events are refused" in said) == (paranoid >= 2)
    spent = target.ask("1.5")
    doctor = profd.run([*container, "profd", "doctor", 1]).stdout
    assert "CAP_SETUID is missing" in doctor and "1 is CPython" in doctor

    roles = {pid: words[1] for pid, words in profd.processes().items()}
    readers = [process.status(pid) for pid in roles if roles[pid] == "--role=reader"]
    assert {(int(each["CapPrm"], 16), each["Seccomp"]) for each in readers} == {(0, "2")}

    profd.run([*container, "profd", "detach", 1])
    wanted = spent["lines"]["LOOP"] / spent["total"]
    assert share(profd.report(), target, "LOOP") == approx(wanted, abs=0.15)
    profd.run([*container, "profd", "stop"])
    daemon.wait(process.PATIENCE_S)
    assert process.children(target.inner) == []
    target.finish()


def test_a_runtime_that_refuses_process_vm_readv_loses_no_samples(profd, spawn):
    """containerd 1.6 does, to a sidecar that runs as the program's user with no capability."""
    refuse = """if True:
        import ctypes, errno, os, sys
        library, allow, fail = ctypes.CDLL("libseccomp.so.2"), 0x7FFF0000, 0x50000 | errno.EPERM
        library.seccomp_init.restype = ctypes.c_void_p
        rules = ctypes.c_void_p(library.seccomp_init(allow))
        call = library.seccomp_syscall_resolve_name(b"process_vm_readv")
        assert library.seccomp_rule_add(rules, fail, call, 0) == library.seccomp_load(rules) == 0
        os.execv(sys.argv[1], sys.argv[1:])"""
    profd.serve(wrapper=[SYSTEM, "-c", refuse])
    target = spawn("shares")
    profd.profd("attach", target.pid, *FULL_RATE, "--trigger", "timer")
    spent = target.ask("1.5")
    target.finish()
    report = profd.report()
    assert lost_share(report) < 0.1
    wanted = spent["lines"]["LOOP"] / spent["total"]
    assert share(report, target, "LOOP") == approx(wanted, abs=0.15)


@pytest.mark.parametrize(
    ("granted", "lacking"), [("sys_ptrace", "DAC_READ_SEARCH"), ("dac_override", "SYS_PTRACE")]
)
def test_a_refusal_names_the_capability_that_lifts_it(profd, spawn, granted, lacking):
    target = start_pod(spawn, "shares", within=as_alice())
    refused = profd.run([*beside(target, granted), "profctl", "dump", 1], check=False)
    assert refused.returncode == 1
    assert f"runs as uid {ALICE}, and profd needs the capability {lacking}" in refused.stderr

    done = profd.run([*beside(target, granted, lacking.lower()), "profctl", "dump", 1])
    assert "shares.py" in done.stdout
    assert process.children(target.inner) == []


def test_no_daemon_is_left_for_the_program_to_adopt(profd, spawn):
    target = start_pod(spawn, "shares")
    refused = profd.run([*beside(target, "sys_ptrace"), "profd", "attach", 1], check=False)
    assert refused.returncode == 1 and "`profd serve`" in refused.stderr
    assert process.children(target.inner) == []


@pytest.fixture
def limited_cgroups():
    """Two cgroups side by side, as two containers have. The first may use 512 MB."""
    listed = Path("/proc/self/cgroup").read_text()
    if found := re.search(r"^\d+:memory:/(.*)", listed, re.M):
        top, limit = Path("/sys/fs/cgroup/memory"), "memory.limit_in_bytes"
    else:
        top, limit = Path("/sys/fs/cgroup"), "memory.max"
    folders = [top / (found[1] if found else "") / unique("profdtest") for _ in range(2)]
    for folder in folders:
        folder.mkdir()
    (folders[0] / limit).write_text(str(512 * MB))
    yield top, folders
    for folder in folders:
        remove_cgroup(folder)


def test_the_memory_limit_of_a_container_outside_our_cgroup_namespace(
    limited_cgroups, profd, spawn
):
    def enter(folder):
        return ["sh", "-c", f'echo $$ > {folder}/cgroup.procs && exec "$@"', "sh"]

    def cgroup_of(pid):
        container = beside(target, "sys_ptrace", namespaces=["--cgroup"])
        done = profd.run([*enter(ours), *container, "profctl", "memory", pid, "--json"])
        return json.loads(done.stdout).get("cgroup")

    top, (theirs, ours) = limited_cgroups
    mount = ["sh", "-c", f'mount --bind {theirs} {top} && exec "$@"', "sh"]
    target = start_pod(spawn, "shares", before=enter(theirs), within=mount)
    found = cgroup_of(1)
    assert found["limit_bytes"] == 512 * MB and MB < found["used_bytes"] < 100 * MB

    # What the container has mounted is no longer the process's cgroup.
    (theirs.parent / "cgroup.procs").write_text(str(target.inner))
    assert cgroup_of(1) is None
