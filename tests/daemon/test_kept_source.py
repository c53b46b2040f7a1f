"""The daemon keeps the text of sampled files. The right text is what each test wrote."""

import json
import os
import shutil
import signal
import time

import pytest

from daemon.helpers import ALICE, BOB, CAROL, daemon_pid, sudo
from support import history, interpreters, wait_until
from support.history import sql

READERS = 61100
APP = """import importlib, os, sys, work
print("ready", flush=True)
for line in sys.stdin:
    if line == "reload\\n":
        importlib.reload(work)
    elif line != "fork\\n":
        getattr(work, line.strip())()
    elif os.fork():
        os.wait()
    else:
        work.hot()
        os._exit(0)
    print(0, flush=True)
"""
WORK = """import time
def hot():
    end = time.process_time() + 0.25
    while time.process_time() < end:
        sum(range(50000))  # {0} hot
def rare():
    end = time.process_time() + 0.25
    while time.process_time() < end:
        sum(range(50000))  # {0} rare
"""
SHORT_LIVED = """import os, work
os.setpgid(0, 0)
work.hot()
if not os.fork():
    work.hot()
    os.killpg(0, 9)
os.wait()
"""
HOT, RARE = 5, 9


class Service:
    def __init__(self, profd, spawn, folder):
        self.profd, self.spawn, self.folder = profd, spawn, folder
        self.work = folder / "work.py"
        (folder / "app.py").write_text(APP)
        profd.env["PROFD_DEBUG"] = "1"
        profd.config.write_text(f"group = {READERS}\n")

    def deploy(self, version, mode=0o644, padding=""):
        # A file that changes within a few clock ticks of a process's start counts as older.
        time.sleep(0.05)
        self.work.write_text(WORK.format(version) + padding)
        os.chown(self.work, ALICE, ALICE)
        self.work.chmod(mode)
        os.utime(self.work, (1e9, 1e9 + len(version)))

    def start(self, name="web", env=None, **options):
        self.target = self.spawn(self.folder / "app.py", **{"user": ALICE, **options})
        self.profd.profd("attach", self.target.pid, "--name", name, env=env)

    def do(self, *orders, name="web"):
        for order in orders:
            self.target.ask(order)
            self.profd.report(name)

    def vanish(self, name="web"):
        self.target.kill()
        self.work.unlink()
        self.profd.report(name)

    def marked(self):
        (recording,) = json.loads(self.profd.profctl("history", "--json").stdout)["recordings"]
        return f"@{recording['marks'][0]['time_ns'] / 1e9:.6f}"

    def lines(self, *words, **options):
        done = self.profd.profctl("annotate", "--json", *(words or ["web"]), "work.py", **options)
        self.said = done.stdout + done.stderr
        return {row["line"]: row.get("source", "") for row in json.loads(done.stdout)["rows"]}


@pytest.fixture
def service(profd, spawn, scratch):
    return Service(profd, spawn, scratch)


def texts(profd):
    return sql(profd, "SELECT count(*) FROM source_texts")[0][0]


@pytest.mark.parametrize("release", ["3.8", "3.14"])
def test_each_recording_shows_the_code_that_it_ran(profd, service, release):
    python = interpreters.require(release)
    for version in ("old", "newer"):
        service.deploy(version)
        service.start(version, python=python, user=None)
        service.do("hot", name=version)
        service.vanish(version)
    profd.profd("stop")
    profd.serve()
    for version in ("old", "newer"):
        assert service.lines(version)[HOT].endswith(f"# {version} hot")
        assert f"# {version} hot" in profd.profctl("report", version).stdout


def test_a_container_that_has_gone_keeps_its_source(profd, service, scratch):
    service.deploy("inside")
    image = scratch / "image"
    image.mkdir()
    for name in ("app.py", "work.py"):
        shutil.move(scratch / name, image)
    service.deploy("of the host")
    (scratch / "root").mkdir()
    enter = (
        f'mount --rbind / {scratch}/root; mount --bind {image} {scratch}/root{scratch};'
        f'exec chroot {scratch}/root "$@"'
    )
    wrapper = ["unshare", "--mount", "sh", "-ec", enter, "sh"]
    (scratch / "app.py").touch()
    service.target = service.spawn(scratch / "app.py", wrapper=wrapper)
    profd.profd("attach", service.target.pid, "--name", "web")
    service.do("hot")
    service.target.kill()
    assert service.lines()[HOT].endswith("# inside hot")
    assert not service.lines(user=BOB, groups=[READERS])[HOT].endswith("# inside hot")


def test_a_version_is_kept_once_and_goes_with_its_samples(profd, service):
    for name in ("first", "second"):
        service.deploy("same")
        service.start(name)
        service.do("fork", "fork", name=name)
        service.vanish(name)
    wait_until(lambda: all(r["state"] == "ended" for r in profd.recordings()), "the ends")
    kept = "SELECT count(DISTINCT text), count(*) FROM sources WHERE name LIKE '%/work.py'"
    assert sql(profd, kept) == [(1, 2)]
    profd.profctl("reset", "first")
    assert sql(profd, kept) == [(1, 1)]
    assert service.lines("second")[HOT].endswith("# same hot")
    profd.config.write_text("max-age = 0.001min\n")
    history.await_pass(profd, lambda: os.kill(daemon_pid(profd), signal.SIGHUP))
    wait_until(lambda: not texts(profd), "the texts to go")
    assert sql(profd, "SELECT * FROM sources") == sql(profd, "SELECT * FROM source_runs") == []


def test_workers_that_end_with_their_parent_leave_their_source(profd, service):
    service.deploy("brief")
    service.work.write_text(service.work.read_text().replace("0.25", "0.1"))
    (service.folder / "app.py").write_text(SHORT_LIVED)
    command = ["--name", "web", interpreters.SYSTEM, service.folder / "app.py"]
    profd.profd("run", *command, check=False)
    service.work.unlink()
    assert service.lines()[HOT].endswith("# brief hot")


def test_code_first_seen_after_a_deploy_is_not_vouched_for(profd, service):
    service.deploy("old")
    service.start()
    service.do("hot")
    service.deploy("newer")
    service.do("hot", "rare")
    lines = service.lines()
    assert lines[HOT].endswith("# old hot") and not lines[RARE]
    assert "some lines" in service.said
    profd.profctl("mark", "web", "reloaded")
    service.do("reload", "hot")
    assert not service.lines()[HOT]
    assert service.lines("web", "--until", service.marked())[HOT].endswith("# old hot")


@pytest.mark.parametrize("work", ["hot", "fork"])
def test_a_file_that_changed_before_it_was_sampled_is_not_kept(profd, service, work):
    service.deploy("old")
    service.target = service.spawn(service.folder / "app.py")
    service.deploy("newer")
    profd.profd("attach", service.target.pid, "--name", "web")
    service.do(work)
    service.vanish()
    assert not service.lines()[HOT]


@pytest.mark.parametrize("change", ["none", "link", "copy"])
def test_a_rollback_does_not_pass_for_the_code_that_runs(profd, service, scratch, change):
    for version in ("old", "newer"):
        service.deploy(version)
        (scratch / version).mkdir()
        service.work.rename(scratch / version / "work.py")
    (scratch / "current").symlink_to("newer")
    service.work.symlink_to(scratch / "current" / "work.py")
    service.target = service.spawn(scratch / "app.py")
    time.sleep(0.05)
    if change == "link":
        (scratch / "current").unlink()
        (scratch / "current").symlink_to("old")
    elif change == "copy":
        shutil.copy2(scratch / "old" / "work.py", scratch / "next.py")
        (scratch / "next.py").rename(service.work.resolve())
    profd.profd("attach", service.target.pid, "--name", "web")
    service.do("hot")
    expected = "newer hot" if change == "none" else ""
    for step in (lambda: None, service.target.kill, service.vanish):
        step()
        assert service.lines()[HOT].partition("# ")[2] == expected


def test_a_worker_is_as_old_as_the_parent_that_read_its_code(profd, service):
    forking = "input(); os.fork() and os.wait(); print(os.getpid(), flush=True)\nfor line"
    (service.folder / "app.py").write_text(APP.replace("for line", forking))
    service.deploy("old")
    service.target = service.spawn(service.folder / "app.py")
    service.deploy("newer")
    time.sleep(0.05)
    profd.profd("attach", service.target.ask(), "--name", "web")
    service.do("hot")
    service.vanish()
    assert not service.lines()[HOT]


def test_a_range_across_a_deploy_shows_only_what_both_versions_share(profd, service):
    service.deploy("old")
    script = 'echo hot | "$@"; profctl mark web deploy; sed -i s/old/newer/ "$0"; echo hot | "$@"'
    command = ["sh", "-ec", script, service.work, interpreters.SYSTEM, service.folder / "app.py"]
    profd.profd("run", "--name", "web", "--", *command)
    service.work.unlink()
    lines = service.lines()
    assert not lines[HOT] and "several versions" in service.said
    assert service.lines("web", "--until", service.marked())[HOT].endswith("# old hot")
    assert service.lines("web", "--since", service.marked())[HOT].endswith("# newer hot")


@pytest.mark.parametrize(("mode", "folder_mode"), [(0o644, 0o755), (0o600, 0o755), (0o644, 0o700)])
def test_only_those_who_could_have_read_it_see_it(profd, service, mode, folder_mode):
    service.deploy("secret", mode)
    os.chown(service.folder, ALICE, ALICE)
    service.folder.chmod(folder_mode)
    service.start(env=sudo(CAROL))
    service.do("hot")
    service.vanish()
    for user in (None, ALICE, CAROL):
        assert service.lines(user=user)[HOT].endswith("# secret hot")
    is_public = (mode, folder_mode) == (0o644, 0o755)
    assert bool(service.lines(user=BOB, groups=[READERS])[HOT]) == is_public


def test_a_file_that_the_process_only_names_is_opened_with_its_rights(profd, program, scratch):
    secret = scratch / "secret.py"
    secret.write_text("password = 1\n")
    secret.chmod(0o600)
    os.mkfifo(scratch / "pipe.py")
    source = """ready()
while True:
    for name in sys.argv[1:]: exec(compile('sum(range(300000))', name, 'exec'))
"""
    target = program(source, secret, scratch / "pipe.py", "/dev/zero", user=ALICE)
    profd.profd("attach", target.pid)

    def files():
        return {row["file"] for row in profd.report("--by", "file")["rows"]}

    wait_until(lambda: files() >= {str(secret), str(scratch / "pipe.py")}, "samples", interval=0.2)
    assert sql(profd, "SELECT name FROM sources") == [(str(target.script),)]


def test_it_leaves_only_in_the_page(profd, service):
    service.deploy("kept")
    service.start()
    service.do("hot")
    service.vanish()
    assert "# kept hot" in profd.profctl("export", "web", "-f", "html", "-o", "-").stdout
    profd.profctl("export", "web", "-o", "saved.profd")
    assert not service.lines("./saved.profd")[HOT]


def test_the_setting_turns_it_off_and_deletes_what_was_kept(profd, service):
    service.deploy("old")
    service.start()
    service.do("hot")
    assert texts(profd)
    profd.config.write_text("keep-source = no\n")
    history.await_pass(profd, lambda: os.kill(daemon_pid(profd), signal.SIGHUP))
    wait_until(lambda: profd.reads(service.target.pid), "the next tracer")
    service.do("rare")
    assert service.lines()[HOT].endswith("# old hot") and not texts(profd)
    service.vanish()
    assert not service.lines()[HOT]


def test_source_does_not_crowd_out_the_samples(profd, service):
    service.deploy("large", padding=f"# {os.urandom(900_000).hex()}\n")
    service.start()
    service.do("hot")
    assert sql(profd, "SELECT sum(bytes) FROM source_texts")[0][0] > 900_000
    taken = profd.report()["totals"]["cpu_s"]
    profd.config.write_text("max-size = 1M\n")
    history.await_pass(profd, lambda: os.kill(daemon_pid(profd), signal.SIGHUP))
    assert sql(profd, "SELECT total(bytes) FROM source_texts")[0][0] <= 2**20 / 4
    assert profd.report()["totals"]["cpu_s"] >= taken and "source is past" in profd.log()
