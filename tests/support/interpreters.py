"""Finds interpreters and tools: pyenv, Debian, and the environments that tests/run fetches.

PROFD_TEST_PYTHONS="3.8 3.14t" narrows the versions, and "3.9.0" names one release. What is missing
is skipped by name, or fails where CI=true.
"""

import os
import shutil
from pathlib import Path

import pytest

from .paths import CACHE

SUPPORTED = ("3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.14t", "3.15")
# They differ from later patch releases in what profd reads.
EARLY_RELEASES = ("3.11.0", "3.14.0", "3.14.0t")
# A few tests name it. PROFD_TEST_PYTHONS can put it through all that take any interpreter.
MUSL = "musl"


class Python(str):
    """An interpreter's path that knows its version."""

    def __new__(cls, path, name):
        self = super().__new__(cls, path)
        self.name = name
        self.version = tuple(int(part) for part in name.rstrip("t").split("."))
        self.free_threaded = name.endswith("t")
        return self


# Debian's: static, stripped, not position independent, has numpy, and any user can run it.
SYSTEM = Python("/usr/bin/python3", "3.11")


def selected():
    return tuple(os.environ.get("PROFD_TEST_PYTHONS", "").split()) or SUPPORTED


def series_of(name):
    return ".".join(name.rstrip("t").split(".")[:2]) + "t" * name.endswith("t")


def find(name):
    if name == MUSL:
        program = CACHE / "pythonmusl/bin/python3.11"
        return Python(program, "3.11") if program.exists() else None
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv") / "versions"
    program = f"bin/python{series_of(name)}"
    homes = [*sorted(pyenv.glob(f"{name.rstrip('t')}.*")), Path("/usr"), CACHE / f"python{name}"]
    for home in homes if name == series_of(name) else homes[-1:]:
        if os.access(home / program, os.X_OK):
            return Python(home / program, series_of(name))
    return None


def missing(what):
    """Ends a test that cannot run here."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"{what} is missing, and CI skips nothing")
    pytest.skip(f"{what} is missing")


def require(name):
    return find(name) or missing(f"CPython {name}")


def tool(name):
    """The path of a program, from a fetched environment or PATH."""
    folders = [CACHE / "tools/bin", CACHE / name / "bin", os.environ["PATH"], "/usr/sbin"]
    return shutil.which(name, path=os.pathsep.join(map(str, folders))) or missing(name)


def only(*names):
    """Narrows the fixture `python` to some versions, for a test where few differences matter."""
    chosen = [name for name in names if name in selected()] or names[:1]
    return pytest.mark.parametrize("python", chosen, indirect=True)


with_musl = pytest.mark.parametrize("python", dict.fromkeys([*selected(), MUSL]), indirect=True)
# One of each way to lay out frames.
each_layout = only("3.8", "3.11", "3.13", "3.14t")
