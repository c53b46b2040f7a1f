"""Finds interpreters and tools: pyenv, Debian, and the environments that tests/run fetches.

PROFD_TEST_PYTHONS="3.8 3.14t" narrows the versions. What is missing is skipped by name, or fails
where CI=true.
"""

import os
import shutil
from pathlib import Path

import pytest

from .paths import CACHE

SUPPORTED = ("3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.14t", "3.15")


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


def find(name):
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv") / "versions"
    program = f"bin/python{name}"
    homes = [*sorted(pyenv.glob(f"{name.rstrip('t')}.*")), Path("/usr"), CACHE / f"python{name}"]
    for home in homes:
        if os.access(home / program, os.X_OK):
            return Python(home / program, name)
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


# One of each way to lay out frames.
each_layout = only("3.8", "3.11", "3.13", "3.14t")
