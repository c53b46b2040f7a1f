"""--native: C, C++, Rust and Cython frames between the Python ones."""

import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support import process
from support.interpreters import SYSTEM, only
from support.paths import TARGETS
from support.profiles import attach, stacks
from support.ways import also_by

SOURCES = TARGETS / "native"
PLUMBING = re.compile(r"_?Py(?!Init)|cfunction_|method_|call_function|pymain|_start$|__libc_start")
LOST = "[native frames lost]"
NOBODY = 65534


def run(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def line_of(source, mark):
    lines = (SOURCES / source).read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if line.endswith(f" {mark}")]
    return number


def build(python, folder, *flags, source=SOURCES / "extension.c"):
    headers = run(python, "-c", "import sysconfig; print(sysconfig.get_paths()['include'])")
    library = folder / f"{source.stem}.so"
    run("cc", "-O2", "-g", "-shared", "-fPIC", f"-I{headers}", *flags, "-o", library, source)
    return library


def names(stack):
    """Without the library, which follows a name that has no line."""
    return [frame.function.partition(" (")[0] for frame in stack]


def under(weights, function):
    """The stacks from that function on."""
    found = Counter()
    for stack, weight in weights.items():
        if function in names(stack):
            found[stack[names(stack).index(function) :]] += weight
    assert found, f"{function} is in none of {weights}"
    return found


def commonest(weights, function):
    return under(weights, function).most_common(1)[0][0]


def sample(profd, target, *steps):
    attach(profd, target.pid, "--native")
    for step in steps:
        target.ask(step)
    return stacks(profd)


def assert_woven(weights, target):
    stack = commonest(weights, "outer")
    python, c = str(target.script), str(SOURCES / "extension.c")
    assert names(stack) == "outer call_back relay middle inner work burn inlined_loop".split()
    assert [stack[i][1:] for i in (0, 2, 4, 5, 6, 7)] == [
        (python, target.line("OUTER")),
        (c, line_of("extension.c", "CALLBACK")),
        (python, target.line("INNER")),
        (c, line_of("extension.c", "WORK")),
        (c, line_of("extension.c", "INLINING")),
        (c, line_of("extension.c", "INLINED")),
    ]


def assert_sleeper_is_woven(profd):
    def sleeper():
        return [stack for stack in stacks(profd, "--mode", "wall") if "doze" in names(stack)]

    process.wait_until(sleeper, "the sleeping thread's native stack")
    found = names(sleeper()[0])
    start = found.index("call_back")
    assert found[start : start + 5] == ["call_back", "relay", "asleep", "nap", "doze"]
    assert found[0].endswith("_bootstrap")


@also_by("kernel", "brief")
def test_an_extension_that_calls_back_is_woven_in(profd, spawn, python, scratch):
    build(python, scratch)
    target = spawn("weaving", scratch, python=python)
    weights = sample(profd, target, "outer 0.2", "rapid 0.3", "asleep 0")
    assert_woven(weights, target)
    assert_sleeper_is_woven(profd)
    assert not [name for stack in weights for name in names(stack) if PLUMBING.match(name)]
    # The stack changes all the time here, and no native frame may land in the wrong place.
    path = ["<module>", "rapid", "call_back", "relay", "nothing"]
    for stack in weights:
        if {"rapid", "relay"} <= set(names(stack)) and LOST not in names(stack):
            ours = [name for name in names(stack) if name in path]
            assert ours == path[: len(ours)]
    samples = profd.report()["samples"]
    assert samples["failed_unwinds"] - samples["unstopped"] < 0.03 * samples["taken"]


@also_by("kernel")
def test_frame_pointers_the_vdso_signals_and_foreign_threads(profd, spawn, scratch):
    """In a stripped interpreter. A sleeper's frame pointer is the one that has to be worked out."""
    build(SYSTEM, scratch, "-fno-omit-frame-pointer")
    target = spawn("weaving", scratch)
    steps = ("outer 0.1", "clock 0.15", "thread 0.15", "handler 0.1", "asleep 0")
    weights = sample(profd, target, *steps)
    assert_woven(weights, target)
    assert_sleeper_is_woven(profd)
    assert any("vdso" in stack[-1].function for stack in under(weights, "read_clock"))
    foreign = [names(stack)[1:] for stack in under(weights, "[no Python frame]")]
    assert ["foreign_main", "burn", "inlined_loop"] in foreign
    assert ["deaf_main", "burn", "inlined_loop"] in foreign
    in_handler = names(commonest(weights, "handler"))
    assert in_handler[:3] == ["handler", "work_in_handler", "raise"]
    assert in_handler[-3:] == ["on_signal", "burn", "inlined_loop"]


@also_by("kernel")
def test_a_failed_unwind_keeps_the_python_stack_and_is_counted(profd, spawn, scratch):
    build(SYSTEM, scratch)
    target = spawn("weaving", scratch)
    stack = commonest(sample(profd, target, "blind 0.2"), "<module>")
    assert names(stack) == ["<module>", "blind", LOST, "without_tables"]
    assert stack[1].line == target.line("BLIND")
    samples = profd.report()["samples"]
    assert samples["failed_unwinds"] > 0.8 * samples["taken"]


def split_off_debug_file(library):
    debug = library.parent / ".debug/extension.debug"
    debug.parent.mkdir()
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", library, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", library)
    return debug


@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)], ids=["build id", "checksum"])
def test_a_separate_debug_file_gives_lines(profd, spawn, scratch, flags):
    split_off_debug_file(build(SYSTEM, scratch, *flags))
    target = spawn("weaving", scratch, user=NOBODY)
    assert_woven(sample(profd, target, "outer 0.15"), target)


def test_a_debug_file_is_found_by_build_id_inside_a_container(profd, spawn, scratch, tool):
    library = build(SYSTEM, scratch, "-Wl,--build-id=0xabcdef0123456789")
    (scratch / "ids/ab").mkdir(parents=True)
    run("objcopy", "--only-keep-debug", library, scratch / "ids/ab/cdef0123456789.debug")
    run("strip", library)
    wrapper = [tool("bwrap"), *"--ro-bind / / --tmpfs /usr/lib/debug --ro-bind".split()]
    target = spawn(
        "weaving", scratch, wrapper=[*wrapper, scratch / "ids", "/usr/lib/debug/.build-id"]
    )
    attach(profd, process.descendants(target.pid)[-1], "--native")
    target.ask("outer 0.15")
    assert_woven(stacks(profd), target)


@pytest.mark.parametrize("flaw", ["unreadable", "another's", "damaged", "a pipe"])
def test_without_a_usable_debug_file_there_is_an_offset(profd, spawn, scratch, flaw):
    library = build(SYSTEM, scratch)
    [address] = re.findall(r"^0*(\w+) t burn$", run("nm", library), re.MULTILINE)
    debug = split_off_debug_file(library)
    if flaw == "unreadable":
        debug.chmod(0o640)
    elif flaw == "another's":
        (scratch / "other").mkdir()
        shutil.copy(build(SYSTEM, scratch / "other", "-O1"), debug)
    elif flaw == "damaged":
        os.truncate(debug, 200)
    else:
        debug.unlink()
        os.mkfifo(debug)
    target = spawn("weaving", scratch, user=NOBODY)
    stack = commonest(sample(profd, target, "outer 0.1"), "inner")
    assert names(stack)[-1] == f"extension.so+0x{address}"


def test_without_dwarf_there_are_symbols(profd, spawn, scratch):
    run("strip", "--strip-debug", build(SYSTEM, scratch))
    stack = commonest(sample(profd, spawn("weaving", scratch), "outer 0.1"), "inner")
    assert names(stack) == ["inner", "work", "burn"]


def test_cpp_rust_cython_and_numpy(profd, spawn, scratch, tool):
    run(
        "c++",
        "-O2",
        "-g",
        "-shared",
        "-fPIC",
        "-o",
        scratch / "libshapes.so",
        SOURCES / "shapes.cc",
    )
    rust = [
        "-O",
        "-g",
        "--crate-type=cdylib",
        "-o",
        scratch / "libledger.so",
        SOURCES / "ledger.rs",
    ]
    run(tool("rustc"), *rust)
    pyx = Path(shutil.copy(SOURCES / "compiled.pyx", scratch))
    run(tool("cython3"), pyx)
    build(SYSTEM, scratch, source=pyx.with_suffix(".c"))
    target = spawn("weaving", scratch)
    weights = sample(profd, target, "shapes 0.1", "ledger 0.1", "compiled 0.1", "arrays 0.6")

    cpp = commonest(weights, "shapes")
    assert names(cpp)[-2:] == ["geometry::Grid<double>::refine", "geometry::Grid<double>::fill"]
    assert cpp[-1].line == line_of("shapes.cc", "FILL")
    # Newer versions of Rust put the type in angle brackets.
    rusty = re.compile(r"<?ledger::books::Ledger>?::balance")
    [method] = [frame for frame in commonest(weights, "ledger") if rusty.fullmatch(frame.function)]
    assert method[1:] == (str(SOURCES / "ledger.rs"), line_of("ledger.rs", "BALANCE"))
    assert commonest(weights, "compiled")[1:] == tuple(
        (name, str(pyx), line_of("compiled.pyx", mark))
        for name, mark in (("run_all", "RUN"), ("Solver.solve", "SOLVE"), ("sum_roots", "ROOTS"))
    )
    sorting = [stack for stack in under(weights, "arrays") if stack[0].line == target.line("SORT")]
    assert any(
        "sort" in names(stack) and "_multiarray_umath" in str(stack[-1]) for stack in sorting
    )


@only("3.12")
def test_a_built_in_shows_its_own_functions(profd, spawn, python, scratch):
    weights = sample(profd, spawn("weaving", scratch, python=python), "builtin 0.2")
    inside = under(weights, "builtin")
    # Its time is spread over many lines of C. The rest is mostly the copying and freeing of lists.
    sorting = sum(weight for stack, weight in inside.items() if "list_sort_impl" in names(stack))
    assert sorting > sum(inside.values()) / 2, inside


@also_by("kernel")
def test_it_can_be_turned_on_for_a_thread_that_already_sleeps(profd, spawn, scratch):
    build(SYSTEM, scratch)
    target = spawn("weaving", scratch)
    target.ask("asleep 0")
    attach(profd, target.pid)
    target.ask("outer 0.3")
    assert names(commonest(stacks(profd), "outer")) == ["outer", "middle", "inner"]
    attach(profd, target.pid, "--native")
    assert_sleeper_is_woven(profd)
