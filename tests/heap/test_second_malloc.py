"""A library that is bound to another malloc than the program's is sampled, or else named."""

import subprocess

import pytest
from heap.test_amounts import JEMALLOC
from pytest import approx

from support import process
from support.agents import await_agent
from support.paths import TARGETS
from support.profiles import on_line

WAYS = "malloc calloc realloc memalign aligned_alloc posix_memalign".split()


def build(folder, name, *flags):
    command = ["g++", "-O1", "-fno-builtin", "-shared", "-fPIC", "-o", folder / name]
    subprocess.run([*command, TARGETS / "allocations.cc", *flags], check=True)
    return folder / name


def attach(profd, target):
    profd.profd("attach", target.pid, "--heap")
    await_agent(target)


def assert_follows(profd, target, *ways):
    for way in ways:
        size = target.ask(f"take {way}")
        assert on_line(profd.report(), target, "TAKE", "live_bytes") == approx(size, rel=0.05), way
        target.ask(f"release {way}")
    assert on_line(profd.report(), target, "TAKE", "live_bytes") < size / 100
    assert not profd.recordings()[0]["notes"]


def await_note(profd, target, text):
    def says_so():
        target.ask("churn")
        return any(text in note for note in profd.report()["notes"])

    process.wait_until(says_so, "the note", 20, interval=0.1)


@pytest.mark.parametrize(("binding", "when"), [("now", "before"), ("lazy", "before"), ("now", "")])
def test_the_c_librarys_malloc_beside_jemalloc(profd, spawn, scratch, binding, when):
    """Each allocator would crash on a block of the other's."""
    library = build(scratch, "deep.so", f"-Wl,-z,relro,-z,{binding}")
    target = spawn("second_malloc", env=JEMALLOC)
    if when == "before":
        assert target.ask(f"load {library}")
        target.ask("take malloc")
    attach(profd, target)
    assert target.ask("release malloc" if when == "before" else f"load {library}") is not False
    assert_follows(profd, target, *WAYS)

    # The next start finds hooks in the library's table, and must keep each to its own allocator.
    target.ask("take malloc")
    profd.profd("attach", target.pid, "--no-heap")
    process.wait_until(lambda: target.ask("churn") or not target.ask("is_hooked"))
    attach(profd, target)
    target.ask("release malloc")
    assert_follows(profd, target, "realloc")
    target.finish()


def test_a_library_that_brings_its_own_malloc_is_named(profd, spawn, scratch):
    # jemalloc needs more room for its thread-local variables than a later library usually gets.
    target = spawn("second_malloc", env={"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=16384"})
    library = build(scratch, "own.so", f"-l:{JEMALLOC['LD_PRELOAD']}", "-Wl,-z,now")
    assert target.ask(f"load {library}")
    attach(profd, target)
    await_note(profd, target, "lacks the blocks of own.so")
    target.ask("take malloc")
    target.ask("release malloc")
    target.finish()


def test_a_namespace_that_is_opened_later_is_named(profd, spawn, library):
    target = spawn("second_malloc")
    attach(profd, target)
    assert not profd.recordings()[0]["notes"]
    assert target.ask(f"load_apart {library}")
    await_note(profd, target, "dlmopen")
    target.finish()
