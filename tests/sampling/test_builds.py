"""Finding the interpreter, however it was built and whatever became of its files."""

import os
import subprocess
from pathlib import Path

import pytest

from support import interpreters
from support.interpreters import SYSTEM, each_layout, only
from support.paths import ROOT, TARGETS
from support.profiles import FULL_RATE, record, share

LAYOUTS = ROOT / "daemon/python/generate_layouts.py"


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def home_of(python):
    return output_of(python, "-c", "import sys; print(sys.base_prefix)")


def shared_library(python):
    ask = "import sysconfig; print(sysconfig.get_config_var('LIBDIR'))"
    path = Path(output_of(python, "-c", ask), f"libpython{python.name}.so.1.0")
    return path if path.exists() else interpreters.missing(path)


def embedding(python, folder, *flags, library=None):
    """Builds embed.c, and returns the options with which `spawn` runs a script in it."""
    library, program = library or shared_library(python), folder / "server"
    rpath = f"-Wl,-rpath,{library.parent}"
    output_of("cc", *flags, "-o", program, TARGETS / "embed.c", library, rpath)
    return {"python": program, "env": {"PYTHONHOME": home_of(python)}}


def assert_profiled(profd, target):
    assert share(record(profd, target, 0.4), target, "HOT") > 0.85


def test_the_version_is_the_one_that_the_interpreter_gives(profd, spawn, python):
    target = spawn("busy", python=python)
    profd.profd("attach", target.pid)
    version = output_of(python, "-c", "import platform; print(platform.python_version())")
    assert profd.recordings()[0]["python"] == version + "t" * python.free_threaded


def test_static_stripped_and_not_position_independent(profd, spawn):
    headers = output_of("readelf", "--file-header", "--sections", "--dynamic", SYSTEM)
    assert "EXEC" in headers and ".symtab" not in headers and "libpython" not in headers
    assert_profiled(profd, spawn("busy"))


@only("3.8", "3.10", "3.14")
def test_a_stripped_and_renamed_executable(profd, spawn, python, scratch):
    output_of("strip", "-o", scratch / "service", python)
    home = home_of(python)
    env = {"PYTHONHOME": home, "LD_LIBRARY_PATH": f"{home}/lib"}
    assert_profiled(profd, spawn("busy", python=scratch / "service", env=env))


@only("3.8", "3.10", "3.13")
def test_a_stripped_shared_library(profd, spawn, python, scratch):
    library = scratch / shared_library(python).name
    output_of("strip", "-o", library, shared_library(python))
    target = spawn("busy", **embedding(python, scratch, "-fPIC", "-pie", library=library))
    assert str(library) in Path(f"/proc/{target.pid}/maps").read_text()
    assert_profiled(profd, target)


@only("3.8", "3.9", "3.11", "3.12", "3.13")
def test_embedded_with_the_runtime_copied_into_the_executable(profd, spawn, python, scratch):
    options = embedding(python, scratch, "-fno-pic", "-no-pie")
    relocations = output_of("readelf", "--relocs", "--wide", options["python"]).splitlines()
    assert any("_COPY" in row and "_PyRuntime" in row for row in relocations)
    assert_profiled(profd, spawn("busy", **options))


@only("3.8", "3.13")
def test_attaching_just_before_the_interpreter_is_initialised(profd, spawn, python, scratch):
    options = embedding(python, scratch)
    options["env"]["DELAY_US"] = "300000"
    target = spawn("busy", **options)
    profd.profd("attach", target.pid, *FULL_RATE)
    target.expect("ready")
    target.burn(0.6)
    assert profd.report()["rows"][0]["line"] == target.line("HOT")


@only("3.8", "3.13")
def test_run_waits_for_an_interpreter_that_is_initialised_late(profd, public, python, scratch):
    options = embedding(python, scratch)
    command = [options["python"], public / "targets/busy.py", "1.5"]
    profd.profd("run", *FULL_RATE, "--", *command, env={**options["env"], "DELAY_US": "2500000"})
    assert profd.report()["rows"][0]["function"] == "Cart.total"


@each_layout
@pytest.mark.parametrize("fate", ["deleted", "replaced", "renamed"])
def test_an_interpreter_that_changed_on_disk(profd, spawn, python, scratch, fate):
    target = spawn("deleted_binary", 120, fate, python=python, env={"TMPDIR": str(scratch)})
    assert os.readlink(f"/proc/{target.pid}/exe").startswith(str(scratch))
    assert_profiled(profd, target)


@each_layout
def test_an_interpreter_that_is_mapped_twice(profd, spawn, python):
    assert_profiled(profd, spawn("mapped_twice", python=python))


@pytest.mark.parametrize("version", ["2.7", "3.6", "3.7"])
def test_an_unsupported_version_is_named_and_left_alone(profd, spawn, scratch, version):
    script = scratch / "old.py"
    script.write_text("import os\nos.write(1, b'ready\\n')\nos.read(0, 1)\n")
    target = spawn(script, python=interpreters.require(version))
    done = profd.profd("attach", target.pid, check=False)

    assert done.returncode == 1
    assert version in done.stderr and "3.8" in done.stderr
    assert not profd.grip(target.pid)
    target.finish()


def test_the_committed_layouts_match_the_headers(python):
    done = subprocess.run([SYSTEM, LAYOUTS, "--check", python], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
