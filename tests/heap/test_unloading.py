"""Libraries go away under the agent, and others take their addresses and their names."""

import shutil
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from support import interpreters, process, ways
from support.agents import agent_count, await_agent, build_library, let_agent_in, restart_agent
from support.paths import TARGETS
from support.profiles import on_line


def plugin(folder, called, binding="lazy"):
    flags = [f"-DCALLED={called}", f"-Wl,-z,{binding},-z,relro"]
    return build_library(folder / f"{called}.so", "plugin.c", *flags)


def test_nothing_is_hooked_while_a_library_is_being_unloaded(profd, spawn, scratch, library):
    target = spawn("plugins")
    target.ask(f"begin_unloading {build_library(scratch / 'slow.so', 'slow_exit.c')}")
    profd.profd("attach", target.pid, "--heap")
    process.wait_until(lambda: target.ask("churn") or agent_count(target.pid), "the agent", 20)
    for _ in range(20):
        target.ask("churn")
        assert not target.ask("is_hooked")

    target.ask("end")
    await_agent(target)
    size = target.ask(f"take {library}")
    assert on_line(profd.report(), target, "TAKE", "live_bytes") == approx(size, rel=0.01)
    target.finish()


@pytest.mark.long
def test_the_agent_starts_again_and_again_among_libraries_that_come_and_go(profd, spawn, scratch):
    target = spawn("plugins")
    reloading = build_library(scratch / "reloading.so", "reloading.c")
    plugins = [str(plugin(scratch, called, "now")) for called in ("malloc", "labs")]
    target.ask(f"begin_reloading {reloading} {' '.join(plugins)}")
    restart_agent(profd, target, 20)

    assert target.ask("end") > 20
    target.finish()


def test_a_library_does_not_get_the_hooks_of_the_one_that_was_there_before(profd, spawn, scratch):
    target = spawn("plugins")
    profd.profd("attach", target.pid, "--heap")
    let_agent_in(profd, target)
    address = target.ask(f"load {plugin(scratch, 'malloc')}")
    target.ask("unload")
    profd.profd("detach", target.pid)
    assert target.ask(f"load {plugin(scratch, 'labs')}") == address

    profd.profd("attach", target.pid, "--heap")
    let_agent_in(profd, target)
    assert target.ask("call -5") == 5


def test_an_import_that_was_never_called_is_hooked(profd, spawn, scratch):
    target = spawn("plugins")
    target.ask(f"load {plugin(scratch, 'malloc')}")
    profd.profd("attach", target.pid, "--heap")
    let_agent_in(profd, target)
    target.ask(f"call {1 << 30}")
    assert profd.report()["totals"]["live_bytes"] == approx(1 << 30, rel=0.01)


def test_a_file_that_is_overwritten_is_read_again(profd, spawn, scratch, library):
    target = spawn("plugins")
    path = plugin(scratch, "labs")
    target.ask(f"load {path}")
    profd.profd("attach", target.pid, "--heap")
    let_agent_in(profd, target)
    target.ask("unload")
    shutil.copyfile(library, path)

    size = target.ask(f"take {path}")
    assert on_line(profd.report(), target, "TAKE", "live_bytes") == approx(size, rel=0.01)


@ways.only_by("held")
def test_a_program_may_unload_its_interpreter(profd, spawn, scratch):
    home = Path(interpreters.require("3.11")).resolve().parents[1]
    library = home / "lib/libpython3.11.so.1.0"
    if not library.exists():
        interpreters.missing(library)
    program = scratch / "server"
    subprocess.run(["cc", "-o", program, TARGETS / "unloading.c", "-ldl"], check=True)
    environment = {"LIBPYTHON": str(library), "PYTHONHOME": str(home)}
    target = spawn("unloading.c", python=program, env=environment)
    profd.profd("attach", target.pid, "--heap")
    target.ask()
    assert profd.report()["totals"]["live_bytes"] >= 1 << 24

    assert target.ask() is True

    def says_so():
        assert target.ask() is True
        return any("unloaded" in note for note in profd.recordings()[0]["notes"])

    process.wait_until(says_so, "the note", 20, interval=0.1)
    assert target.ask() is True
