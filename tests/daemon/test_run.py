"""`profd run CMD` is compared with CMD alone."""

import os
import pty
import pwd
import select
import signal
import subprocess

import pytest

from daemon.helpers import ALICE, call, only, refusal, sudo
from support import interpreters, process, wait_until
from support.target import Target

PYTHON = interpreters.SYSTEM

# Real-time signals queue, so one that is delivered twice is counted twice.
COUNTER = """
import os, signal
wanted = {signal.SIGRTMIN, signal.SIGRTMIN + 1, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print(os.getpid(), flush=True)
while True: print(int(signal.sigwait(wanted)), flush=True)
"""


@pytest.fixture
def start(profd):
    started = []

    def start(source):
        started.append(Target([profd.profd_path, "run", PYTHON, "-c", source], env=profd.env))
        return started[-1]

    yield start
    for each in started:
        each.kill()


def test_it_returns_with_the_samples_stored(profd):
    source = "import time\nwhile time.process_time() < 0.4: pass"
    said = profd.profd("run", "--name", "job", "--", PYTHON, "-c", source).stderr
    recording = only(profd)
    assert recording["state"] == "ended" and recording["samples"]["taken"] > 0
    assert recording["trigger"] == "kernel"
    assert f"with {recording['samples']['taken']} samples. See: profctl report job" in said


def test_it_returns_although_a_child_lives_on(profd, start):
    job = start("import os, time\nif not os.fork(): time.sleep(100)\ntime.sleep(0.5)")
    assert job.wait(process.PATIENCE_S) == 0
    assert only(profd)["state"] == "recording"


def test_the_command_inherits_what_it_would_alone(profd):
    def clutter():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})
        os.umask(0o027)
        os.dup2(0, 9)

    for command in (
        ["env"],
        ["grep", "-E", "^(Sig(Blk|Ign|Cgt)|Umask|Uid|Groups)", "/proc/self/status"],
        ["ls", "/proc/self/fd"],
        ["cat", "-", "/proc/self/limits"],
    ):
        options = {"preexec_fn": clutter, "close_fds": False, "input": "typed\n"}
        alone = profd.run(command, **options).stdout
        assert profd.profd("run", *command, **options).stdout == alone


def test_under_sudo_the_command_is_the_invoking_users(profd):
    nobody = pwd.getpwnam("nobody")
    env = {"SUDO_UID": str(nobody.pw_uid), "SUDO_GID": str(nobody.pw_gid)}
    command = ["grep", "-E", "^(Uid|Gid|Groups|CapPrm)", "/proc/self/status"]
    alone = profd.run(command, user="nobody", groups=os.getgrouplist("nobody", nobody.pw_gid))
    assert profd.profd("run", *command, env=env).stdout == alone.stdout


def test_the_invoking_user_reads_the_recording(profd):
    profd.profd("run", PYTHON, "-c", "sum(range(30000000))", env=sudo(ALICE))
    recording = call(profd, "Fetch", ALICE)["recording"]
    assert recording["uid"] == ALICE and recording["samples"]["taken"] > 0


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("raise SystemExit(7)", 7),
        ("import os; os.kill(os.getpid(), 9)", -9),
        ("import os; os.kill(os.getpid(), 15)", -15),
        ("raise KeyboardInterrupt", -2),
    ],
)
def test_it_ends_as_the_command_does(profd, source, status):
    assert profd.profd("run", PYTHON, "-c", source, check=False).returncode == status


def test_a_command_that_cannot_start_leaves_no_recording(profd):
    assert "cannot run no-such-program" in refusal(profd, "run", "no-such-program", status=127)
    assert "Permission denied" in refusal(profd, "run", profd.config, status=126)
    assert profd.recordings() == []
    profd.profd("stop")
    profd.serve()
    assert profd.recordings() == []


def test_a_command_that_cannot_be_recorded_is_not_run(profd):
    profd.serve()
    assert "touch was not run" in refusal(profd, "run", "touch", "ran", user=ALICE)
    assert not (profd.cwd / "ran").exists()


def test_a_command_without_python_says_so(profd):
    assert "no CPython process ran" in profd.profd("run", "true").stderr


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_once(start, send):
    job = start(COUNTER)
    job.readline()
    for number in (signal.SIGTERM, signal.SIGRTMIN, signal.SIGRTMIN):
        send(job.pid, number)
        job.expect(str(int(number)))
    os.kill(job.pid, signal.SIGRTMIN + 1)
    job.expect(str(signal.SIGRTMIN + 1))


def test_it_stops_and_goes_on_with_a_command_that_is_signalled_alone(start):
    job = start(COUNTER)
    child = int(job.readline())
    os.kill(child, signal.SIGSTOP)
    wait_until(lambda: process.state(job.pid) == "T", "the stop")
    os.kill(child, signal.SIGCONT)
    wait_until(lambda: process.state(job.pid) == "S", "it to go on")
    os.kill(child, signal.SIGKILL)
    assert job.wait(process.PATIENCE_S) == -signal.SIGKILL


def test_ctrl_z_and_ctrl_c_in_a_shell(profd):
    (profd.cwd / "job.py").write_text(
        "import os, signal, time\n"
        "signal.signal(signal.SIGCONT, lambda *_: os.write(1, b'continued\\n'))\n"
        "print('pid', os.getpid(), 'runs', flush=True)\n"
        # CPython sleeps on through a signal that comes just as it returns from another's handler.
        "while True: time.sleep(0.05)\n"
    )
    ours, theirs = pty.openpty()
    shell = subprocess.Popen(
        ["setsid", "--ctty", "bash", "--norc", "--noediting", "+o", "history", "-i"],
        **{"stdin": theirs, "stdout": theirs, "stderr": theirs, "cwd": profd.cwd},
        env={**profd.env, "PS1": "prompt>"},
    )

    def type_until(keys, wanted):
        os.write(ours, keys.encode())
        screen = ""
        while wanted not in screen:
            assert select.select([ours], [], [], process.PATIENCE_S)[0], screen
            screen += os.read(ours, 4096).decode()
        return screen

    try:
        pid = int(type_until(f"profd run {PYTHON} job.py\n", " runs").split()[-2])
        assert "Stopped" in type_until("\x1a", "prompt>")
        assert process.state(pid) in "Tt"
        type_until("fg\n", "continued")
        assert type_until("\x03", "prompt>").count("KeyboardInterrupt") == 1
        assert "status 130" in type_until("echo status $?\n", "prompt>")
    finally:
        for pid in (*process.descendants(shell.pid), shell.pid):
            process.kill(pid)
        shell.wait()
        os.close(ours)
        os.close(theirs)


def test_it_can_be_interrupted_while_the_daemon_does_not_answer(profd, start):
    daemon = profd.serve()
    daemon.send_signal(signal.SIGSTOP)
    try:
        job = start("print('ran')")
        (child,) = wait_until(lambda: process.children(job.pid), "the held child")
        job.terminate()
        assert job.wait(process.PATIENCE_S) == -signal.SIGTERM
        wait_until(lambda: not process.alive(child), "the child to leave")
        assert job.stdout.read() == b""
    finally:
        daemon.send_signal(signal.SIGCONT)
