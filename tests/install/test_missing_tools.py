"""What the README's commands and pip say on a system that is not Debian and lacks things."""

import os
import shutil
import subprocess

import pytest

from support.paths import ROOT

PKG_CONFIG = '#!/bin/sh\n[ "${1#lib}" != bpf ] && /usr/bin/pkg-config "$1"\n'
PIP = f"""import sys
sys.path.insert(0, "{ROOT}/packaging/release")
import backend
backend.build_wheel("")"""


@pytest.fixture
def run_without_tools(tmp_path):
    """The PATH has neither apt nor meson, and pkg-config does not know libbpf."""
    kept = "dirname realpath rm cc objcopy clang ninja scdoc protoc-c python3".split()
    for name in kept:
        (tmp_path / name).symlink_to(shutil.which(name, path="/usr/bin"))
    (tmp_path / "pkg-config").write_text(PKG_CONFIG)
    (tmp_path / "pkg-config").chmod(0o755)
    env = {**os.environ, "PATH": str(tmp_path), "PROFD_BUILD": str(tmp_path / "build")}
    return lambda *command: subprocess.run(command, env=env, capture_output=True, text=True)


@pytest.mark.parametrize(
    "command",
    [[ROOT / "packaging/demo"], [ROOT / "tests/run"], ["python3", "-Bc", PIP]],
    ids=["demo", "tests", "pip"],
)
def test_it_names_what_is_missing_and_nothing_else(run_without_tools, command):
    done = run_without_tools(*command)
    assert done.returncode == 1
    assert "lacks these, by Debian's names: meson libbpf-dev\n" in done.stderr
