#!/usr/bin/python3
"""Runs as root in the guest of boot-debian: the package, through its unit, on Debian's kernel.

It changes the kernel's settings for good, so it refuses to run anywhere else.
"""

import json
import os
import re
import subprocess
import sys
import time
import traceback
from pathlib import Path

DEMO = Path("/check/demo.py")
PATIENCE_S = 60
# Several samples of each, so that a line does not lead by chance.
LEAST = {"cpu_s": 0.3, "touched_bytes": 200_000, "alloc_bytes": 500_000}
ALICE, BOB = 1000, 1001
DROP_IN = Path("/run/systemd/system/profd.service.d/check.conf")
# With arguments that mean nothing, so that only the error tells whether the call was let through.
CALLS = """
import ctypes, errno
libc, seccomp = ctypes.CDLL(None, use_errno=True), ctypes.CDLL("libseccomp.so.2")
for name in b"mount", b"setns", b"bpf":
    libc.syscall(seccomp.seccomp_syscall_resolve_name(name), -1, 0, 0, 0, 0)
    print(errno.errorcode[ctypes.get_errno()], end=" ")
"""
# Becomes the parent of a shop once the file that it is given exists.
FORKER = f"""
import os, runpy, sys, time
print("The parent is open.", flush=True)
while not os.path.exists(sys.argv[1]):
    time.sleep(0.2)
os.wait() if os.fork() else runpy.run_path("{DEMO}", run_name="__main__")
"""
# Its child works only after the recording has been paused and resumed.
PAUSED = """
import os, time
def in_child():
    while time.process_time() < 1: sum(range(20000))
os.system("profd pause paused && profd resume paused")
os.wait() if os.fork() else in_child()
"""


def run(*words, user=None, status=0, groups=(), env=None):
    words = [str(word) for word in words]
    identity = {"user": user, "group": user, "extra_groups": groups} if user else {}
    environment = {**os.environ, "HOME": "/tmp", **(env or {})}
    done = subprocess.run(words, capture_output=True, text=True, env=environment, **identity)
    assert status is None or done.returncode == status, f"{words}:\n{done.stdout}{done.stderr}"
    return done.stdout if status == 0 else done.stdout + done.stderr


def refused(*words, **options):
    text = run(*words, status=1, **options)
    print(f"   $ {' '.join(map(str, words))}")
    for line in text.splitlines():
        if not line.startswith("ok "):
            print(f"   {line}")
    return text


def step(text):
    print(f"== {text}")


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(1)
    return result


def unit(name, setting):
    return run("systemctl", "show", "--value", "-p", setting, name).strip()


def sysctl(name, value=None):
    path = Path("/proc/sys", *name.split("."))
    if value is not None:
        path.write_text(str(value))
    return int(path.read_text())


class Shop:
    """demo.py as a service of Alice's."""

    def __init__(self, name, *settings, program=(DEMO,)):
        self.name = name
        settings = [f"--property={each}" for each in (f"User={ALICE}", "Type=exec", *settings)]
        run("systemd-run", f"--unit={name}", *settings, "/usr/bin/python3", *program)
        self.pid = unit(name, "MainPID")
        wait_until(lambda: "is open" in run("journalctl", "-u", name), "the shop to open")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        unharmed = unit(self.name, "MainPID") == self.pid
        run("systemctl", "stop", self.name)
        assert unharmed, "the target has died"

    def attach(self, *flags, **options):
        # Under emulation every stop is slow, and the cap would leave hardly a sample.
        words = ["--name", self.name, "--max-overhead", 0, "--rate", 29]
        run("profd", "attach", self.pid, *words, *flags, **options)

    def recording(self):
        (found,) = json.loads(run("profctl", "status", "--json", self.name))["recordings"]
        return found

    def expect(self, column, mark, **options):
        """Waits until the line with that comment leads in that column."""
        (line,) = [n for n, text in enumerate(DEMO.open(), 1) if text.endswith(f"# {mark}\n")]
        words = ["profctl", "report", "--json", "--sort", column, self.name]

        def leads():
            text = run(*words, **{"user": ALICE, "status": None, **options})
            rows = json.JSONDecoder().raw_decode(text)[0]["rows"] if text.startswith("{") else []
            value = rows[0].get(column, 0) if rows and rows[0]["line"] == line else 0
            return value >= LEAST[column] and value

        print(f"   line {line} leads in {column}: {wait_until(leads, f'{column} on line {line}')}")


def install(package):
    # The guest's packages are unpacked, but dpkg does not know of them.
    run("dpkg", "--force-depends", "--install", package)


def check_installation():
    step(f"Installing on {os.uname().release} ({os.uname().machine})")
    assert sysctl("kernel.perf_event_paranoid") == 3
    with open("/etc/passwd", "a") as users, open("/etc/group", "a") as groups:
        for name, uid in (("alice", ALICE), ("bob", BOB)):
            print(f"{name}:x:{uid}:{uid}::/tmp:/bin/sh", file=users)
            print(f"{name}:x:{uid}:", file=groups)
    # Nothing is compiled yet, and Alice could not keep what she compiles.
    run("python3", "-c", "import dataclasses")
    install("/check/older.deb")
    for name in ("profd.socket", "profd.service"):
        assert (unit(name, "UnitFileState"), unit(name, "ActiveState")) == ("enabled", "active")
    for name in ("profd-push.service", "profd-serve.service"):
        assert (unit(name, "UnitFileState"), unit(name, "ActiveState")) == ("disabled", "inactive")


def check_upgrade():
    step("An upgrade keeps history, and the recording goes on")
    with Shop("upgraded") as shop:
        shop.attach()
        shop.expect("cpu_s", "slow")
        daemon, until = unit("profd", "MainPID"), f"@{int(time.time()) + 1}"
        install("/check/profd.deb")
        assert unit("profd", "MainPID") not in (daemon, "0")
        assert "Cart.total" in run("profctl", "report", shop.name, "--until", until)
        run("profctl", "reset", shop.name)
        shop.expect("cpu_s", "slow")


def check_sampling(scope):
    with Shop(f"shop{scope}") as shop:
        doctor = run("profd", "doctor", shop.pid)
        assert re.fullmatch(r"(ok .*\n)+", doctor) and "--heap" in doctor, doctor
        shop.attach()
        shop.expect("cpu_s", "slow")
        shop.expect("touched_bytes", "grows")
        recording = shop.recording()
        assert (recording["trigger"], recording["notes"]) == ("cpu-clock", []), recording
        assert "check_out" in run("profctl", "export", shop.name, "-f", "collapsed", "-o", "-")
        assert "main" in run("profctl", "dump", shop.pid)
        assert shop.name not in run("profctl", "status", user=BOB)
        shop.attach("--heap")
        shop.expect("alloc_bytes", "grows")
        run("profd", "detach", shop.name)


def tracer_pid(pid):
    return int(re.search(r"TracerPid:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def check_kernel_capture():
    step("Kernel capture finds the lines, and traces nothing")
    with Shop("captured") as shop:
        shop.attach("--trigger", "kernel")
        shop.expect("cpu_s", "slow")
        shop.expect("touched_bytes", "grows")
        recording = shop.recording()
        assert (recording["trigger"], recording["notes"]) == ("kernel", []), recording
        assert (tracer_pid(shop.pid), recording["restarts"]) == (0, 0), recording
        stacks = run("profctl", "export", shop.name, "-f", "collapsed", "-o", "-")
        assert re.search(r"main [^;]*;check_out [^;]*;Cart\.total ", stacks), stacks
        assert shop.name not in run("profctl", "status", user=BOB)


def check_leaving_the_hold(name, trigger, *flags):
    step(f"At its first fork a held process moves to {trigger}, and its child is sampled")
    script, cue = Path("/check/forker.py"), Path(f"/check/{name}.cue")
    script.write_text(FORKER)
    with Shop(name, program=(script, cue)) as shop:
        shop.attach(*flags)
        assert shop.recording()["trigger"] == "cpu-clock" and tracer_pid(shop.pid)
        cue.touch()
        shop.expect("cpu_s", "slow")
        # The child's imports have touched more than its leak will for minutes.
        run("profctl", "reset", shop.name)
        shop.expect("touched_bytes", "grows")
        recording = shop.recording()
        assert recording["trigger"] == trigger and "child" in recording["trigger_reason"], recording
        assert (len(recording["processes"]), recording["gaps"]) == (2, []), recording
        assert tracer_pid(shop.pid) == 0


def check_own_daemon(scope):
    """Alice, without root. Yama lets her attach only at scope 0, and the kernel never to perf."""
    paths = {"PROFD_SOCKET": f"/tmp/alice{scope}/socket", "PROFD_STATE_DIR": f"/tmp/alice{scope}/s"}
    alice = {"user": ALICE, "env": paths}
    with Shop(f"own{scope}") as shop:
        if scope == 0:
            assert "perf_event_paranoid" in run("profd", "doctor", shop.pid, **alice)
            shop.attach(**alice)
            shop.expect("cpu_s", "slow", env=paths)
        else:
            doctor = refused("profd", "doctor", shop.pid, **alice)
            assert re.search(rf"FAIL +ptrace .*ptrace_scope is {scope}", doctor)
            assert "Yama" in refused("profd", "attach", shop.pid, **alice)
        run("profd", "stop", **alice)


def run_family(alice, *flags):
    command = ["--", "python3", "/check/targets/family_of_four.py", 2]
    run("profd", "run", "--max-overhead", 0, *flags, *command, **alice)
    text = run("profctl", "report", "--json", "--by", "function", **alice)
    rows = {row["function"]: row for row in json.loads(text)["rows"]}
    family = [rows[name] for name in ("parent", "forked", "started", "orphan")]
    print(f"   CPU of a parent and its three descendants: {[row['cpu_s'] for row in family]}")
    assert all(row["cpu_s"] > 1.5 for row in family)
    return family


def check_pausing(alice):
    script = Path("/check/paused.py")
    script.write_text(PAUSED)
    run("profd", "run", "--name", "paused", "--", "python3", script, **alice)
    assert "in_child" in run("profctl", "report", "paused", **alice)


def check_no_set_up(scope):
    """Alice with no settings, beside root's daemon. Only at scope 1 is there a way round Yama."""
    home = Path(f"/tmp/home{scope}")
    home.mkdir()
    os.chown(home, ALICE, ALICE)
    alice = {"user": ALICE, "env": {"HOME": str(home)}}
    if scope > 1:
        assert "Yama" in refused("profd", "run", "--", "true", **alice)
    else:
        run_family(alice)
        check_pausing(alice)
        # With no perf clock, the heap agent gets in only while the process has another CPU.
        sysctl("kernel.perf_event_paranoid", 2)
        family = run_family(alice, "--heap")
        sysctl("kernel.perf_event_paranoid", 3)
        assert all(row["alloc_bytes"] > LEAST["alloc_bytes"] for row in family)
        status = run("profctl", "status", **alice)
        assert "family_of_four" in status and "shop0" in status
        assert "family_of_four" not in run("profctl", "status", user=BOB)
    run("profd", "stop", **alice)


def restart_with(setting):
    DROP_IN.parent.mkdir(parents=True, exist_ok=True)
    DROP_IN.write_text(f"[Service]\n{setting}\n")
    run("systemctl", "daemon-reload")
    run("systemctl", "restart", "profd")


def check_confinement():
    step("The unit refuses mount and setns, though it has CAP_SYS_ADMIN, and allows bpf")
    script = Path("/check/calls.py")
    script.write_text(CALLS)
    unconfined = run("python3", script).split()
    assert "EPERM" not in unconfined
    restart_with(f"ExecStartPre=/usr/bin/python3 {script}")
    wanted = f"EPERM EPERM {unconfined[2]}"
    wait_until(lambda: wanted in run("journalctl", "-u", "profd"), "the refusals")


def check_without_sys_admin():
    step("Without CAP_SYS_ADMIN the unit samples by timer, and doctor says why")
    restart_with("CapabilityBoundingSet=~CAP_SYS_ADMIN")
    for paranoid, trigger in ((3, "timer"), (2, "cpu-clock")):
        sysctl("kernel.perf_event_paranoid", paranoid)
        with Shop(f"paranoid{paranoid}") as shop:
            doctor = run("profd", "doctor")
            assert bool(re.search("warn .*CAP_SYS_ADMIN", doctor)) == (paranoid == 3), doctor
            shop.attach()
            shop.expect("cpu_s", "slow")
            assert shop.recording()["trigger"] == trigger
    sysctl("kernel.perf_event_paranoid", 3)
    restart_with("")


def check_filtered():
    step("A service with a seccomp filter gets --heap, unless the filter forbids what that needs")
    with Shop("filtered", "SystemCallFilter=@system-service") as shop:
        doctor = run("profd", "doctor", shop.pid)
        assert re.search(r"ok +heap", doctor), doctor
        shop.attach("--heap")
        shop.expect("alloc_bytes", "grows")
    with Shop("strict", "SystemCallFilter=~madvise") as shop:
        doctor = run("profd", "doctor", shop.pid)
        assert re.search(r"warn +heap .*seccomp.*madvise", doctor), doctor
        shop.attach("--heap")
        shop.expect("cpu_s", "slow")


def check_no_attaching():
    with Shop("forbidden") as shop:
        doctor = refused("profd", "doctor", shop.pid)
        assert re.search(r"FAIL +ptrace .*ptrace_scope is 3.*reboot", doctor)
        for flags in ([], ["--heap"], ["--nonblocking"]):
            assert "Yama" in refused("profd", "attach", shop.pid, *flags)
        assert "Yama" in refused("profctl", "dump", shop.pid)
        # A unit is watched even while nothing in it can be sampled, but not in silence.
        run("profd", "attach", "--unit", shop.name)
        wait_until(lambda: "Yama" in str(shop.recording()["notes"]), "the note")
        assert "Yama" in refused("profd", "run", "--", "touch", "/tmp/ran")
        assert not Path("/tmp/ran").exists()
    assert "Cart.total" in run("profctl", "report", "shop0")


def check_removal():
    step("Removing keeps history, and purging deletes it")
    run("dpkg", "--remove", "profd")
    assert unit("profd", "MainPID") == "0" and Path("/var/lib/profd/profd.db").exists()
    run("dpkg", "--purge", "profd")
    assert not Path("/var/lib/profd").exists() and not Path("/etc/profd").exists()


def passes(check, *args):
    try:
        check(*args)
    except Exception:
        traceback.print_exc()
        print(run("journalctl", "-u", "profd", "-n", 20), run("profctl", "status", status=None))
        return False
    return True


def main():
    check_installation()
    checks = (check_upgrade, check_confinement, check_without_sys_admin, check_filtered)
    results = [passes(check) for check in checks]
    results.append(passes(check_kernel_capture))
    results.append(passes(check_leaving_the_hold, "forking", "kernel"))
    results.append(passes(check_leaving_the_hold, "stopping", "cpu-clock", "--trigger", "ptrace"))
    # The last cannot be undone.
    for scope in range(4):
        step(f"Yama scope {sysctl('kernel.yama.ptrace_scope', scope)}")
        results.append(passes(check_sampling, scope) if scope < 3 else passes(check_no_attaching))
        results.append(passes(check_own_daemon, scope))
        results.append(passes(check_no_set_up, scope))
    check_removal()
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main() if sys.argv[0] == "/check/run" else "guest.py is for boot-debian to run")
