import subprocess

import pytest

from support import paths


@pytest.fixture(scope="session")
def prefix(public):
    """Where `meson install` has put the build, below a folder of the tests."""
    folder = public / "installed"
    command = ["meson", "install", "--no-rebuild", "-C", paths.BUILD, "--destdir", folder]
    subprocess.run(command, check=True, capture_output=True)
    (program,) = folder.rglob("bin/profctl")
    return program.parents[1]
