"""What /proc says about a process, and waiting for it to change."""

import os
import pwd
import signal
import time
from contextlib import suppress
from pathlib import Path

# Only a broken test waits this long, so it is generous enough for a loaded machine.
PATIENCE_S = 60


def wait_until(condition, what="the condition", timeout=PATIENCE_S, interval=0.02):
    """Polls until condition() is true and returns its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(interval)
    return value


def credentials(user, groups=()):
    """Arguments that make subprocess run as `user`: a name, any uid, or None for ourselves."""
    if user is None:
        return {}
    if isinstance(user, int):
        return {"user": user, "group": user, "extra_groups": list(groups)}
    entry = pwd.getpwnam(user)
    return {"user": entry.pw_uid, "group": entry.pw_gid, "extra_groups": list(groups)}


def status(pid):
    """The fields of /proc/PID/status, which takes a thread id too; empty once it is gone."""
    try:
        text = Path(f"/proc/{pid}/status").read_text(errors="replace")
    except OSError:
        return {}
    return {key: value.strip() for key, _, value in (x.partition(":") for x in text.split("\n"))}


def state(pid):
    """R, S, D, T (stopped), t (held by a tracer), Z, or X once it is gone."""
    return status(pid).get("State", "X")[0]


def alive(pid):
    return state(pid) not in "ZX"


def tracer_pid(pid):
    return int(status(pid)["TracerPid"])


def tracers(pid):
    """The processes that trace any thread of this one. TracerPid itself names a thread."""
    tids = {status(tid).get("TracerPid", "0") for tid in threads(pid)} - {"0"}
    return {int(status(tid).get("Tgid", tid)) for tid in tids}


def open_files(pid):
    """What each descriptor leads to; empty once the process is gone."""
    found = []
    with suppress(OSError):
        for fd in os.listdir(f"/proc/{pid}/fd"):
            with suppress(OSError):
                found.append(os.readlink(f"/proc/{pid}/fd/{fd}"))
    return found


def threads(pid):
    try:
        return sorted(map(int, os.listdir(f"/proc/{pid}/task")))
    except OSError:
        return []


def children(pid):
    found = []
    for entry in filter(str.isdigit, os.listdir("/proc")):
        if status(entry).get("PPid") == str(pid):
            found.append(int(entry))
    return found


def descendants(pid):
    return [each for child in children(pid) for each in (child, *descendants(child))]


def cpu_seconds(pid, reaped_children=False):
    """User and system time of all threads, dead ones included."""
    fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    return sum(map(int, fields[11 : 15 if reaped_children else 13])) / os.sysconf("SC_CLK_TCK")


def favour(pid):
    """Lets a process that leads its session have a whole CPU, however busy the machine is."""
    os.setpriority(os.PRIO_PROCESS, pid, -10)
    with suppress(FileNotFoundError):
        Path(f"/proc/{pid}/autogroup").write_text("-10")


def kill(pid, number=signal.SIGKILL):
    with suppress(ProcessLookupError):
        os.kill(pid, number)


def yama_scope():
    setting = Path("/proc/sys/kernel/yama/ptrace_scope")
    return int(setting.read_text()) if setting.exists() else 0


def rollup_bytes(pid, field):
    """A field of /proc/PID/smaps_rollup, such as Pss."""
    text = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return int(text.partition(f"\n{field}:")[2].split()[0]) * 1024


def pss_bytes(*pids):
    return sum(rollup_bytes(pid, "Pss") for pid in pids)
