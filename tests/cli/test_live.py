"""profctl on real programs, through a real daemon."""

import json
import os
import pstats
import shutil
import subprocess
from pathlib import Path

import pytest
from pytest import approx

from cli import profiles
from support import process


def listed(profd, **options):
    rows = json.loads(profd.profctl("ps", "--json", **options).stdout)["processes"]
    return {each["pid"]: each for each in rows}


def record(profd, spawn, script, *flags, seconds=0.6):
    target = spawn(script)
    profd.profd("attach", target.pid, *flags)
    target.burn(seconds)
    return target


def test_ps_needs_no_daemon(profd, spawn, python):
    target = spawn("busy", python=python)
    found = listed(profd)[target.pid]
    assert (found["python"], found["threads"], found["user"]) == (python.name, 1, "root")
    assert "busy.py" in found["command"] and "recording" not in found


def test_ps_goes_by_the_program_and_not_by_its_name(profd, spawn, scratch):
    renamed = shutil.copy("/usr/bin/python3", scratch / "server")
    impostor = shutil.copy("/bin/sh", scratch / "python-lookalike")
    real = spawn("busy", "120", "\x1b[2J", python=renamed)
    other = spawn("busy", wrapper=[impostor, "-c", "echo ready; read line"])
    assert real.pid in listed(profd) and other.pid not in listed(profd)
    text = profd.profctl("ps").stdout
    assert r"\x1b[2J" in text and profiles.steering_characters(text) == set()


def test_ps_and_status_show_a_recording_to_its_owner_only(profd, spawn):
    target = record(profd, spawn, "busy", "--name", "web", "-r", "50")
    assert listed(profd)[target.pid]["recording"] == "web"
    assert "recording" not in listed(profd, user="nobody")[target.pid]
    (recording,) = json.loads(profd.profctl("status", "web", "-j").stdout)["recordings"]
    assert (recording["pid"], recording["state"]) == (target.pid, "recording")
    text = profd.profctl("status").stdout
    assert all(word in text for word in ["web", "50 Hz asked", "cost", "lost", "restarts"])
    assert profd.profctl("status", user="nobody").stdout == ""


def test_every_way_to_name_a_target(profd, spawn):
    target = record(profd, spawn, "busy", "--name", "busy.py")
    shutil.copy(target.script, profd.cwd)
    for words in ([], [target.pid], ["-p", target.pid], ["busy.py"], ["--socket", profd.socket]):
        assert profd.report(*words)["rows"][0]["line"] == target.line("HOT")
        assert "total += i" in profd.profctl("annotate", *words).stdout
    for words in ([target.script], ["-p", target.pid, "busy.py"], ["bu*.py"]):
        assert "One hot line" in profd.profctl("annotate", *words).stdout
    missing = profd.profctl("report", "nothing", check=False)
    assert missing.returncode == 1 and "nothing" in missing.stderr


def test_a_saved_file_answers_as_the_daemon_did(profd, spawn):
    target = record(profd, spawn, "busy")
    profd.profd("detach", target.pid)
    live = profd.report()
    profd.profctl("export", "-o", "a.profd")
    profd.profd("stop")
    saved = profd.report("a.profd")
    assert live["samples"]["taken"] > 0
    assert {**saved, "recording": None} == {**live, "recording": None}


def test_reset_forgets_and_goes_on(profd, spawn):
    target = record(profd, spawn, "busy", seconds=1)
    before = process.cpu_seconds(target.pid)
    assert "recording goes on" in profd.profctl("reset", target.pid).stderr
    target.burn(0.3)
    cpu_s = profd.report()["totals"]["cpu_s"]
    assert 0 < cpu_s < process.cpu_seconds(target.pid) - before + 0.1


def test_odd_names_and_deep_stacks_survive_export(profd, spawn):
    for script, leaf in (("odd_names", "𠮷_計算"), ("deep_recursion", "spin")):
        target = record(profd, spawn, script, "--name", script)
        profd.profd("detach", script)
        cpu_s = profd.report(script)["totals"]["cpu_s"]
        profd.profctl("export", script, "-o", "a.pstats")
        stats = pstats.Stats(str(profd.cwd / "a.pstats")).stats
        assert max(stats, key=lambda key: stats[key][2])[2] == leaf
        assert max(value[3] for value in stats.values()) == approx(cpu_s)
        text = profd.profctl("export", script, "-f", "collapsed", "-o", "-").stdout
        counts = [int(line.rsplit(" ", 1)[1]) for line in text.splitlines()]
        assert sum(counts) == approx(cpu_s * 99, abs=1)
        assert profiles.steering_characters(text + profd.profctl("report", script).stdout) == set()
        target.finish()


def test_top_outlives_the_daemon_and_the_target(profd, spawn, terminal):
    target = record(profd, spawn, "busy")
    hot = f"busy.py:{target.line('HOT')}"
    terminal.start("top")
    terminal.expect(hot, "RSS", "for i in range")
    target.finish()
    terminal.expect(hot, "ended")
    profd.profd("stop")
    terminal.expect(hot, "the daemon does not answer")
    profd.serve()
    terminal.expect(hot, without="does not answer")
    profd.profctl("reset", target.pid)
    terminal.expect("no samples", without=hot)
    terminal.press("q")
    terminal.expect("exit 0")


@pytest.mark.parametrize("keeps", ["yes", "no"])
def test_a_container_s_source_is_never_taken_from_the_host(
    profd, spawn, scratch, public, tool, keeps
):
    profd.config.write_text(f"keep-source = {keeps}\n")
    shutil.copy(public / "targets/harness.py", scratch)
    inside, outside = scratch / "inside.py", scratch / "app.py"
    for path, word in ((inside, "container"), (outside, "host")):
        path.write_text((public / "targets/busy.py").read_text().replace("HOT", word))
    shared = [word for top in ("/usr", "/lib", "/lib64", scratch) for word in ("--bind", top, top)]
    target = spawn(outside, wrapper=[tool("bwrap"), *shared, "--bind", inside, outside])
    pid = int(Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text())
    profd.profd("attach", pid)
    target.burn(0.3, pid)
    assert "# container" in profd.profctl("annotate", "app.py").stdout
    target.finish()
    gone = profd.profctl("annotate", "app.py")
    assert "# host" not in gone.stdout
    assert ("# container" in gone.stdout) == (keeps == "yes")
    assert ("a container that has gone" in gone.stderr) == (keeps == "no")


def test_a_windows_file_is_written_though_nobody_reads_its_log(profd, spawn):
    profd.profd("attach", spawn("busy").pid)
    unread, pipe = os.pipe()
    os.close(unread)
    words = ["window", "w", "--log", "--location", "out", "--", "true"]
    subprocess.run(
        [profd.profctl_path, *words], stdout=pipe, cwd=profd.cwd, env=profd.env, check=False
    )
    os.close(pipe)
    assert len(list((profd.cwd / "out/profile").iterdir())) == 1
