"""record, with py-spy's command lines, and diff on what it really samples."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import wait_until

# Each of 40 rounds spends a set amount of CPU time in each function.
PACED = """\
import sys, time
def spend(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(2000): pass
def parse(): spend(float(sys.argv[1]))
def render(): spend(0.005)
for _ in range(40):
    parse(); render()
"""


def test_a_pid_gets_a_recording_of_its_own_which_ends(profd, spawn):
    target = spawn("busy")
    profd.profctl("record", "-p", hex(target.pid), "-d", "1", "-r=200", "-nfraw", "-o", "p.txt")
    assert f"busy.py:{target.line('HOT')})" in (profd.cwd / "p.txt").read_text()
    (recording,) = profd.recordings()
    assert (recording["state"], recording["rate_hz"], target.poll()) == ("ended", 200, None)
    assert recording["native"]


def test_a_running_recording_stays_as_it_was(profd, spawn):
    target = spawn("busy")
    profd.profd("attach", target.pid, "--name", "web", "-r", "150")
    target.burn(0.3)
    before = profd.report()
    done = profd.profctl("record", "--pid", target.pid, "-d1", "-r9", "-gn", "-f", "json", "-o-")
    assert all(word in done.stderr for word in ("stays as it is", "--native"))
    part = json.loads(done.stdout)
    assert part["mode"] == "gil"
    assert part["start_ns"] >= before["end_ns"] and part["totals"]["cpu_s"] > 0
    (recording,) = profd.recordings()
    assert [recording[key] for key in ("name", "state", "rate_hz")] == ["web", "recording", 150]
    assert profd.report()["start_ns"] == before["start_ns"]


def test_ctrl_c_writes_the_flame_graph_and_ends_the_command(profd):
    profd.serve()
    command = [profd.profctl_path, "record", "-o", "p.svg", sys.executable, "-c", "while 1: pass"]
    with subprocess.Popen(command, env=profd.env, cwd=profd.cwd) as recorder:
        try:
            wait_until(lambda: any(r["samples"]["taken"] for r in profd.recordings()), "samples")
        finally:
            recorder.send_signal(signal.SIGINT)
    assert recorder.returncode == 0 and "module" in (profd.cwd / "p.svg").read_text()
    assert not Path(f"/proc/{profd.recordings()[0]['pid']}").exists()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("-f tracemalloc -- true", "--heap"),
        ("-o p.svg", "either --pid"),
        ("--pid x", "not a pid"),
        ("--bogus true", "unknown flag --bogus"),
        ("-o no/such/p.svg true", "cannot write"),
    ],
)
def test_a_wrong_command_line_starts_nothing(profd, words, said):
    done = profd.profctl("record", *words.split(), check=False)
    assert done.returncode and said in done.stderr and not profd.answers()


def test_diff_finds_a_real_change_in_a_new_release(profd):
    for name, seconds in (("r1", 0), ("r2", 0.02)):
        script = profd.cwd / name / "app.py"
        script.parent.mkdir()
        script.write_text("\n" * int(seconds * 500) + PACED)
        flags = ["-r", "500", "-f", "profd", "-o", f"{name}.profd"]
        profd.profctl("record", *flags, "--", sys.executable, script, seconds)
    flags = ["--sort", "cpu_total", "--include", "parse", "--fail-above", "10%"]
    done = profd.profctl("diff", "r1.profd", "r2.profd", *flags, check=False)
    assert done.returncode == 3 and "of parse is above" in done.stderr
