"""annotate, and the reading of source files that report and top share with it."""

import json
import os
import time

import pytest

from cli import profiles
from cli.profiles import chunk, frame, process, row, save

NOBODY = 65534
CLEAN = "# x\n\ndef spin():\n        prix = 'café'\n        return prix\n"


def profile_of(folder, file, **about):
    rows = [row(frame("spin", file, 3, 4), owner=process(**about), python=1)]
    return save(folder / "p.profd", [chunk(0, rows)])


def numbered_lines(text):
    """The lines of the first listing, from the column of numbers on."""
    heading, *lines = text.split("\n\n")[1].rstrip("\n").split("\n")[1:]
    return [line[heading.index("LINE") :].strip() for line in lines]


def test_numbers_stand_beside_their_lines(profd, shop):
    text = profd.profctl("annotate", shop, "shop.py").stdout
    source = profiles.SHOP.splitlines()
    assert numbered_lines(text) == [f"{i}  {line}".strip() for i, line in enumerate(source, 1)]
    (hot,) = (line for line in text.split("\n") if "sum(" in line)
    assert hot.split()[:4] == ["62.5%", "5.00s", "4.00s", "1.00s"]
    rows = json.loads(profd.profctl("annotate", shop, "shop.py", "-j").stdout)["rows"]
    assert [each["line"] for each in rows] == [5, 6, 9, 12, 13, 14, 16]
    assert all(each["source"] == source[each["line"] - 1] for each in rows)


def test_without_a_file_it_shows_the_hot_parts(profd, scratch):
    source = scratch / "long.py"
    source.write_text("def spin():\n" + "    pass\n" * 99)
    rows = [row(frame("spin", source, 1, line), python=0.5) for line in (20, 90)]
    text = profd.profctl("annotate", save(scratch / "p.profd", [chunk(0, rows)])).stdout
    shown = [line.split()[0] for line in numbered_lines(text)]
    assert shown == [*map(str, range(17, 24)), "...", *map(str, range(87, 94))]


def test_a_file_without_samples_is_an_error(profd, shop):
    done = profd.profctl("annotate", shop, "hop.py", check=False)
    assert done.returncode == 1 and "report --by file" in done.stderr


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace(" " * 8, "\t").encode(),
        CLEAN.replace("\n\n", "\n\f\n").encode(),
        CLEAN.replace("\n", "  \n").rstrip().encode(),
        CLEAN.replace("x", "-*- coding: latin-1 -*-", 1).encode("latin-1"),
        CLEAN.replace("x", "coding=ISO_8859_15", 1).encode("latin-1"),
        CLEAN.replace("x\n", "x\r\n# vim: fileencoding=cp1252", 1).encode("cp1252"),
    ],
)
def test_source_reads_alike_however_it_was_saved(profd, scratch, data):
    namespace = {}
    exec(compile(data, "a.py", "exec"), namespace)
    assert (namespace["spin"](), namespace["spin"].__code__.co_firstlineno) == ("café", 3)
    (scratch / "a.py").write_bytes(data)
    done = profd.profctl("annotate", profile_of(scratch, scratch / "a.py"), "a.py")
    lines = numbered_lines(done.stdout)
    assert lines[0].startswith("1  # ") and "\\" not in done.stdout and done.stderr == ""
    assert lines[2:] == ["3  def spin():", "4          prix = 'café'", "5          return prix"]


def test_source_cannot_steer_the_terminal(profd, scratch):
    (scratch / "a.py").write_bytes(CLEAN.encode().replace(b"caf", b"\x1b[2J\xff"))
    text = profd.profctl("annotate", profile_of(scratch, scratch / "a.py")).stdout
    assert r"\x1b[2J\xff" in text and profiles.steering_characters(text) == set()


def test_a_script_s_relative_name_starts_at_the_folder_of_the_process(profd, scratch):
    (scratch / "a.py").write_text(CLEAN)
    path = profile_of(scratch, "a.py", directory=scratch, command="python -u a.py --fast")
    assert "café" in profd.profctl("report", path).stdout


def test_a_process_that_moved_never_has_another_file_quoted(profd, scratch, spawn):
    for folder, line in ("code", "for i in range(9999): pass"), ("data", "never_run()"):
        (scratch / folder).mkdir()
        (scratch / folder / "job.py").write_text(f"def spin():\n    {line}\n")
    (scratch / "main.py").write_text(
        f"import os, runpy\nos.chdir('{scratch}/code')\nspin = runpy.run_path('job.py')['spin']\n"
        "os.chdir('../data')\nprint('ready', flush=True)\nwhile True: spin()\n"
    )
    target = spawn(scratch / "main.py")
    profd.profd("attach", target.pid)
    target.burn(0.3)
    for command in "report", "annotate", "dump":
        text = profd.profctl(command, target.pid).stdout
        assert "job.py" in text and "never_run" not in text
    named = profd.profctl("annotate", target.pid, "./job.py", cwd=scratch / "code")
    assert "range(9999)" in named.stdout


def test_a_copy_of_the_source_can_be_named(profd, scratch):
    (profd.cwd / "a.py").write_text(CLEAN)
    done = profd.profctl("annotate", profile_of(scratch, "/elsewhere/a.py"), "./a.py")
    assert "café" in done.stdout and done.stderr == ""


@pytest.mark.parametrize("command", ["annotate", "report", "export -f html -o -"])
def test_a_file_that_changed_is_not_quoted(profd, scratch, command):
    def shows(reason=""):
        done = profd.profctl(*command.split(), path)
        assert reason in done.stdout + done.stderr
        return "café" in done.stdout

    source, start = scratch / "a.py", time.time() - 100
    source.write_text(CLEAN)
    path = profile_of(scratch, source, start=start)
    assert not shows("has changed since the process started")
    assert "café" in profd.profctl("annotate", path, source).stdout
    os.utime(source, (start - 1, start - 1))
    assert shows()
    source.write_text("\n" + CLEAN)
    os.utime(source, (start - 1, start - 1))
    assert not shows("not the code that ran")


def test_a_file_that_fits_only_the_later_of_two_releases_is_not_quoted(profd, scratch):
    source = scratch / "a.py"
    source.write_text(CLEAN)
    old, new = process(pid=profiles.NO_PID + 1, start=time.time() - 100), process()
    rows = [row(frame("spin", source, 1, 2), owner=old, python=1)]
    later = [row(frame("spin", source, 3, 4), owner=new, python=2)]
    both = save(scratch / "p.profd", [chunk(0, rows), chunk(1, later)])
    assert "café" not in profd.profctl("report", both).stdout
    assert "café" in profd.profctl("report", both, "--last", "1s").stdout


def test_another_program_of_the_same_name_is_not_shown(profd, scratch):
    (scratch / "a.py").write_text("unrelated = 1\n" * 9)
    done = profd.profctl("annotate", profile_of(scratch, scratch / "a.py"))
    assert "unrelated" not in done.stdout and "not the code that ran" in done.stderr


@pytest.mark.parametrize("kind", ["fifo", "folder", "device", "proc", "huge", "binary"])
def test_only_plain_text_files_are_read(profd, scratch, kind):
    path = scratch / "a.py"
    {
        "fifo": lambda: os.mkfifo(path),
        "folder": path.mkdir,
        "device": lambda: path.symlink_to("/dev/zero"),
        "proc": lambda: path.symlink_to("/proc/self/status"),
        "huge": lambda: path.write_text(CLEAN + "\n" * (17 << 20)),
        "binary": lambda: path.write_text(CLEAN + "\0"),
    }[kind]()
    done = profd.profctl("annotate", profile_of(scratch, path))
    reason = {"huge": "longer than", "binary": "NUL bytes"}.get(kind, "not a regular file")
    assert reason in done.stderr and "1.00s" in done.stdout


def test_root_shows_only_what_the_owner_could_read(profd, scratch):
    source = scratch / "a.py"
    source.write_text(CLEAN)
    path = profile_of(scratch, source, uid=NOBODY)
    assert "café" in profd.profctl("annotate", path).stdout
    source.chmod(0o640)
    done = profd.profctl("annotate", path)
    assert "café" not in done.stdout and f"uid {NOBODY} may not read it" in done.stderr
    # Whoever owns a saved file could have written that the process was root's.
    path = profile_of(scratch, source, uid=0)
    assert "café" in profd.profctl("annotate", path).stdout
    os.chown(path, NOBODY, NOBODY)
    assert "café" not in profd.profctl("annotate", path).stdout


def test_a_live_process_lends_its_own_user_and_groups(profd, scratch, spawn):
    source, start = scratch / "a.py", time.time()
    source.write_text(CLEAN)
    source.chmod(0o640)
    os.chown(source, 0, 54321)
    for groups, readable in (([54321], True), ([], False)):
        target = spawn("busy", user="nobody", groups=groups)
        path = profile_of(scratch, source, pid=target.pid, start=start, uid=0)
        assert ("café" in profd.profctl("annotate", path).stdout) == readable
        start = time.time()


def test_a_container_s_file_is_read_inside_it(profd, scratch, spawn, tool):
    inside, outside = scratch / "inside", scratch / "app"
    for folder, word in ((inside, "container"), (outside, "host")):
        folder.mkdir()
        (folder / "real.py").write_text(CLEAN.replace("café", word))
        (folder / "a.py").symlink_to(outside / "real.py")
    mount = f'mount --bind {inside} {outside} && exec "$@"'
    start = time.time()
    target = spawn("busy", wrapper=[tool("unshare"), "--mount", "sh", "-c", mount, "sh"])
    path = profile_of(scratch, outside / "a.py", pid=target.pid, start=start)
    assert "'container'" in profd.profctl("annotate", path).stdout
    stranger = profd.profctl("annotate", path, user="nobody")
    assert "prix" not in stranger.stdout and "inside a container" in stranger.stderr
    # The same pid, but a process that started at another time.
    path = profile_of(scratch, outside / "a.py", pid=target.pid, start=start + 60, own_root=1)
    gone = profd.profctl("annotate", path)
    assert "prix" not in gone.stdout and "a container that has gone" in gone.stderr
    (profd.cwd / "a.py").write_text(CLEAN)
    assert "café" in profd.profctl("annotate", path, "./a.py").stdout


def test_a_user_reads_the_source_of_a_process_that_is_root_s(profd, scratch, spawn):
    (scratch / "a.py").write_text(CLEAN)
    start = time.time()
    path = profile_of(scratch, scratch / "a.py", pid=spawn("busy").pid, start=start)
    assert "café" in profd.profctl("annotate", path, user="nobody").stdout
