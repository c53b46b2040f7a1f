"""An ordinary user with no settings. Each test has a /run and a home of its own.

Yama's setting is only pretended here, so these tests check the family tree that it demands.
tests/install/guest.py meets the real one.
"""

import json
import os
import shutil
import signal
import stat
import subprocess

import pytest

from daemon.helpers import ALICE, BOB
from support import interpreters, paths, process, wait_until
from support.target import Target

PYTHON = interpreters.SYSTEM
BURN = "import time\nwhile time.process_time() < 0.3: pass"
AT_SCOPE_1 = (
    "(cd /proc/sys; boot=$(cat kernel/random/boot_id); mount -t tmpfs none kernel; cd kernel;"
    "mkdir yama random; echo $boot >random/boot_id; echo 1 >yama/ptrace_scope);"
)
PARENT = """
import os, sys, time
child = os.fork()
if child: print(os.getpid(), os.getppid(), child, flush=True)
if child: sys.exit(int(input()))
while True: time.sleep(0.01)
"""


class User:
    def __init__(self, profd, uid=ALICE):
        self.installation, self.uid, self.set_up, self.started = profd, uid, "", []
        self.home, self.runtime = profd.root / f"home{uid}", profd.root / f"runtime{uid}"
        self.state = self.home / ".local/state/profd"
        for folder in (self.home, self.runtime):
            folder.mkdir(0o700)
            os.chown(folder, uid, uid)
        (profd.root / "run").mkdir(exist_ok=True)
        self.env = {
            key: value for key, value in profd.env.items() if not key.startswith(("PROFD_", "XDG_"))
        }
        self.env.update(HOME=str(self.home), XDG_RUNTIME_DIR=str(self.runtime))

    def command(self, *words):
        script = f'set -e; mount --bind "$0" /run; {self.set_up} exec "$@"'
        become = ["setpriv", f"--reuid={self.uid}", f"--regid={self.uid}", "--clear-groups"]
        apart = ["unshare", "--mount", "sh", "-c", script, self.installation.root / "run"]
        return [str(word) for word in (*apart, *become, *words)]

    def run(self, *words, status=0):
        done = subprocess.run(
            self.command(*words),
            env=self.env,
            cwd=self.home,
            capture_output=True,
            text=True,
            timeout=process.PATIENCE_S,
        )
        assert status is None or done.returncode == status, done.stderr
        return done

    def start(self, *words):
        self.started.append(Target(self.command(*words), env=self.env))
        return self.started[-1]

    def json(self, *words):
        return json.loads(self.run("profctl", *words, "--json").stdout)

    def names(self):
        return sorted(each["name"] for each in self.json("status")["recordings"])

    def shown(self, *target):
        (recording,) = self.json("status", *target)["recordings"] if target else [None]
        return (recording or self.json("report")["recording"])["name"]


@pytest.fixture
def alice(profd):
    user = User(profd)
    yield user
    for each in user.started:
        each.kill()
    user.run("profd", "stop", status=None)
    for log in user.state.glob("*.log"):
        shutil.copy(log, profd.root / "alice.log")


@pytest.fixture
def system(profd):
    """Root's daemon, at what the users know as /run/profd/profd.sock."""
    profd.socket = profd.root / "run/profd/profd.sock"
    profd.env["PROFD_SOCKET"] = str(profd.socket)
    return profd


@pytest.mark.parametrize("set_up", ["", AT_SCOPE_1], ids=["plain", "yama"])
def test_run_and_report_need_no_set_up(alice, public, set_up):
    alice.set_up = set_up
    alice.run("profd", "run", "--", PYTHON, public / "targets/family_of_four.py", 0.4)
    rows = alice.json("report", "--by", "function")["rows"]
    seconds = {row["function"]: row.get("cpu_s", 0) for row in rows}
    assert all(seconds[name] > 0.1 for name in ("parent", "forked", "started", "orphan")), seconds
    assert (alice.state / "profd.db").exists()
    assert (alice.runtime / "profd/profd.sock").is_socket()
    for folder in (alice.state, alice.state.parent, alice.runtime / "profd"):
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_the_latest_run_is_shown_also_after_a_logout_or_a_reboot(alice):
    for name in ("first", "second"):
        alice.run("profd", "run", "--name", name, PYTHON, "-c", BURN)
        assert alice.shown() == name
    shutil.rmtree(alice.runtime / "profd")
    assert "started the daemon" not in alice.run("profctl", "report").stderr
    alice.run("profd", "stop")
    alice.run("profctl", "ps")
    assert not alice.installation.processes()
    del alice.env["XDG_RUNTIME_DIR"]
    assert alice.shown() == "second"
    alice.env["XDG_RUNTIME_DIR"] = str(alice.runtime)
    assert alice.names() == ["first", "second"]


def test_looking_makes_no_daemon_and_no_folder(alice, spawn):
    assert "profd run" in alice.run("profctl", "report", status=1).stderr
    assert "sudo" in alice.run("profd", "attach", spawn("busy", user=BOB).pid, status=1).stderr
    assert not alice.installation.processes() and not list(alice.home.iterdir())


def test_the_users_configuration_is_read(alice):
    config = alice.home / ".config/profd/profd.conf"
    config.parent.mkdir(parents=True)
    config.write_text("max-size = little\n")
    assert f"{config}:1" in alice.run("profd", "run", "true", status=1).stderr


def test_both_daemons_are_found_and_nobody_sees_more(alice, system, spawn):
    hers, his = spawn("busy", user=ALICE), spawn("busy", user=BOB)
    system.profd("attach", hers.pid, "--name", "service")
    system.profd("attach", his.pid, "--name", "secret")
    assert alice.shown() == "service"
    alice.run("profd", "run", "--name", "job", PYTHON, "-c", BURN)
    assert alice.names() == ["job", "service"]
    assert sorted(each["name"] for each in alice.json("history")["recordings"]) == alice.names()
    assert (alice.shown(), alice.shown("job"), alice.shown(hers.pid)) == ("job", "job", "service")
    alice.run("profctl", "report", "secret", status=1)
    assert User(system, BOB).names() == ["secret"]
    assert "records that already" in alice.run("profd", "attach", hers.pid, status=1).stderr
    assert "only root" in alice.run("profd", "detach", "service", status=1).stderr
    # Each daemon has a recording with the id 1.
    assert "in service" in alice.run("profctl", "mark", "service", "deploy").stderr
    alice.run("profctl", "reset", "job")
    taken = {r["name"]: r["samples"]["taken"] for r in alice.json("status")["recordings"]}
    assert taken["job"] == 0
    assert {r["name"]: r["generation"] for r in system.recordings()} == {"service": 0, "secret": 0}


def test_a_system_daemon_that_lets_users_attach_is_preferred(alice, system):
    system.config.write_text("user-attach = yes\n")
    system.serve()
    alice.run("profd", "run", "--name", "job", PYTHON, "-c", BURN)
    assert [each["name"] for each in system.recordings()] == ["job"] and not alice.state.exists()


def test_the_module_and_record_find_the_users_daemon(alice, system, scratch):
    system.serve()
    shutil.copy(paths.ROOT / "packaging/profd.py", scratch)
    alice.env["PYTHONPATH"] = str(scratch)
    source = f"import profd\nwith profd.window('step'): exec({BURN!r})"
    alice.run("profd", "run", PYTHON, "-c", source)
    assert alice.json("report", "--window", "step")["rows"]
    alice.run("profctl", "record", "-f", "collapsed", "-o", "stacks", "--", PYTHON, "-c", BURN)
    assert "<module>" in (alice.home / "stacks").read_text()


def ancestors(pid):
    parent = int(process.status(pid).get("PPid", 0))
    return [parent, *ancestors(parent)] if parent else []


@pytest.fixture
def family(alice):
    """A `profd run` at scope 1, with the pids of its command, and that one's parent and child."""
    alice.set_up = AT_SCOPE_1
    job = alice.start("profd", "run", "--name", "job", PYTHON, "-c", PARENT)
    job.python, job.keeper, job.child = map(int, job.readline().split())
    yield job
    process.kill(job.child)


def await_tracer(alice, pid):
    def find():
        return [
            each
            for each in alice.installation.processes()
            if process.status(each).get("Name") == "profd-tracer"
            and f"/proc/{pid}/mem" in process.open_files(each)
        ]

    return wait_until(find, "the tracer")[0]


def test_the_tracer_is_an_ancestor_also_after_a_pause(alice, family):
    tracer = await_tracer(alice, family.child)
    assert tracer in ancestors(family.child)
    alice.run("profd", "pause", "job")
    # Its sockets and timers may still raise these while it ends.
    for number in (signal.SIGIO, signal.SIGALRM):
        os.kill(tracer, number)
    assert not alice.installation.reads(family.child)
    alice.run("profd", "resume", "job")
    assert await_tracer(alice, family.child) == tracer
    assert alice.json("status")["recordings"][0]["restarts"] == 0


@pytest.mark.parametrize("victim", ["tracer", "stand-in", "keeper"])
def test_the_command_outlives_every_helper(alice, family, victim):
    tracer = await_tracer(alice, family.child)
    (stand_in,) = [p for p, w in alice.installation.processes().items() if "--role=stand-in" in w]
    process.kill({"tracer": tracer, "stand-in": stand_in, "keeper": family.keeper}[victim])
    if victim != "keeper":
        wait_until(lambda: not process.alive(tracer), "the tracer's end")
        assert await_tracer(alice, family.python) != tracer
        assert ancestors(family.python)[0] == family.keeper
    family.send("7")
    assert family.wait(process.PATIENCE_S) == 7


def test_stops_and_signals_pass_the_keeper(family):
    os.kill(family.python, signal.SIGSTOP)
    wait_until(lambda: process.state(family.pid) == "T", "profd to stop too")
    os.kill(family.pid, signal.SIGCONT)
    wait_until(lambda: process.state(family.python) != "T", "the command to go on")
    os.kill(family.pid, signal.SIGTERM)
    assert family.wait(process.PATIENCE_S) == -signal.SIGTERM
    assert len(process.open_files(family.keeper)) == 1


def test_below_a_keeper_the_command_inherits_what_it_would_alone(alice):
    alice.set_up = AT_SCOPE_1
    script = "env; pwd; ls /proc/self/fd; grep -E '^Sig(Blk|Ign)|^NS(pgid|sid)' /proc/self/status"
    alone = alice.run("sh", "-c", script).stdout
    assert alice.run("profd", "run", "sh", "-c", script).stdout == alone
    alice.run("profd", "run", "/nowhere", status=127)
