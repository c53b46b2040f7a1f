"""The running reader is confined, as the kernel tells it. unit/test_sandbox.c tries the calls."""

import os
import pwd
import re
from pathlib import Path

from support.profiles import attach
from support.ways import also_by

NOBODY = "65534"
READER = next((str(user.pw_uid) for user in pwd.getpwall() if user.pw_name == "profd"), NOBODY)


def pid_of_reader(profd):
    (pid,) = [pid for pid, words in profd.processes().items() if "--role=reader" in words]
    return pid


@also_by("kernel")
def test_the_reader_holds_no_privilege(profd, spawn):
    target = spawn("busy")
    attach(profd, target.pid)

    rows = Path(f"/proc/{pid_of_reader(profd)}/status").read_text().splitlines()
    status = {key: value.split() for key, value in (row.split(":", 1) for row in rows)}
    assert (status["Uid"], status["Gid"]) == ([READER] * 4, [NOBODY] * 4)
    assert status["Groups"] == []
    assert {int(status[name][0], 16) for name in ("CapPrm", "CapEff", "CapBnd", "CapAmb")} == {0}
    assert (status["NoNewPrivs"], status["Seccomp"]) == (["1"], ["2"])


@also_by("kernel")
def test_the_reader_can_write_to_nothing_of_the_targets(profd, spawn):
    target = spawn("busy")
    attach(profd, target.pid)

    reader = Path(f"/proc/{pid_of_reader(profd)}")
    modes = {}
    for fd in (reader / "fd").iterdir():
        flags = re.search(r"flags:\s+(\d+)", (reader / "fdinfo" / fd.name).read_text())[1]
        if int(fd.name) > 2 and not os.readlink(fd).startswith("socket:"):
            modes[os.readlink(fd)] = int(flags, 8) & os.O_ACCMODE
    assert f"/proc/{target.pid}/mem" in modes
    assert set(modes.values()) == {os.O_RDONLY}
