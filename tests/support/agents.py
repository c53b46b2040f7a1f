"""Seeing from outside profd whether the heap agent is in a process."""

import platform
import subprocess
from pathlib import Path

from . import process, ways
from .paths import TARGETS

AGENT_CODE_BYTES = 65536


def agent_count(pid):
    """Mappings of code that come from no file and have the size of the agent's."""
    count = 0
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        addresses, *rest = line.split()
        start, end = (int(address, 16) for address in addresses.split("-"))
        count += rest == ["r-xp", "00000000", "00:00", "0"] and end - start >= AGENT_CODE_BYTES
    return count


def await_agent(target, work="churn", sign="is_hooked"):
    """Keeps the target at work until it sees the hooks. A sleeper cannot always be stopped."""

    def is_in():
        target.ask(work)
        return target.ask(sign)

    process.wait_until(is_in, "the agent", 20, interval=0)


def let_agent_in(profd, target):
    """Only a held process gets its agent at the very moment that it wakes, and not on aarch64."""
    is_held = any(map(ways.WAYS["held"].is_in_use, profd.recordings()))
    if not is_held or platform.machine() == "aarch64":
        await_agent(target, sign="has_agent")


def build_library(path, source, *flags, compiler="cc"):
    command = [compiler, "-w", "-fno-builtin", "-shared", "-fPIC", *flags]
    subprocess.run([*command, "-o", path, TARGETS / source], check=True)
    return path


def role_pid(profd, role):
    [pid] = [pid for pid, words in profd.processes().items() if f"--role={role}" in words]
    return pid


def restart_agent(profd, target, times):
    """Turns --heap on and off, and waits each time until targets/plugins.py shows it."""
    for _ in range(times):
        profd.profd("attach", target.pid, "--heap")
        await_agent(target)
        profd.profd("attach", target.pid, "--no-heap")
        process.wait_until(lambda: target.ask("churn") or not target.ask("is_hooked"))
