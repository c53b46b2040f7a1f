import subprocess

import pytest

from support.paths import TARGETS


@pytest.fixture(scope="session")
def library(public):
    """allocations.cc, with its table of imports read-only, and a library beside it."""
    path = public / "liballocations.so"
    link = ["g++", "-O1", "-fno-builtin", "-shared", "-fPIC", "-Wl,-z,relro,-z,now,-rpath,$ORIGIN"]
    subprocess.run([*link, "-o", path, TARGETS / "allocations.cc"], check=True)
    subprocess.run([*link, "-o", public / "libneighbour.so", "-x", "c", "/dev/null"], check=True)
    return path
