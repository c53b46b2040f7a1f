"""Runs the commands of a page as they are printed, but for the names that a reader would change."""

import json
import re
import shlex
import shutil
import time

from support import wait_until
from support.profiles import on_line

PID = "8597"
PROGRAMS = {"profd", "profctl", "export", "printf", "python", "go", "sleep"}
# The tests are root already, and the real sudo would drop the private socket from the environment.
PRELUDE = """set -eo pipefail
sudo() { "$@"; }
python() { /usr/bin/python3 "$@"; }
PATH=$PATH:/usr/lib/go-1.19/bin
"""


def check_harmless(command, stand_ins):
    """An example may name no process, unit, host or file for which the test has no stand-in."""
    for name in stand_ins:
        command = command.replace(name, "STAND-IN")
    words = [word for word in shlex.split(command, comments=True) if word != "sudo"]
    assert words[0] in PROGRAMS or words == ["STAND-IN"], f"what runs {command}?"
    for before, word in zip(words, words[1:]):
        is_pid = word.isdigit() and (before in ("-p", "--pid") or not before.startswith("-"))
        is_foreign = re.search(r"^--(unit|cgroup|all)|(^|[=:])/(?!/(\S*@)?STAND-IN)", word)
        assert not is_pid and not is_foreign, f"no stand-in for {word} in: {command}"


def headings(lines):
    """The words of the first line that is a table's heading."""
    rows = (line.split() for line in lines if re.fullmatch(r"( *[A-Z%]+(/s)?\b%?| +%){3,} *", line))
    return next(rows, [])


class Stage:
    def __init__(self, profd, spawn):
        self.profd, self.spawn = profd, spawn
        self.folder = profd.cwd
        self.target = self.user = None
        self.env = {"HOME": str(self.folder), "XDG_CACHE_HOME": "", "no_proxy": "127.0.0.1"}
        self.stand_ins = {"/run/profd/profd.sock": str(profd.socket), "sleep 60": "sleep 2"}
        self.statuses = {}  # other than 0, by a part of the command
        self.actions = {}  # what happens after a command, likewise
        self.said = {}
        self._exports = ""

    def show(self, target, pid=None):
        self.target = target
        self.stand_ins[PID] = self.stand_ins["PID"] = str(pid or target.pid)

    def open_store(self, **options):
        self.show(self.spawn("storefront", user=self.user, **options))
        (self.folder / "src").mkdir()
        shutil.copy(self.target.script, self.folder / "src")
        self.stand_ins["./src/app.py"] = "./src/storefront.py"

    def record(self, *flags):
        """Leaves the recording web, with samples on both sides of 03:12 and of the mark deploy."""
        self.profd.profd("attach", self.stand_ins[PID], "--name", "web", *flags)
        self.let_pass(2)
        self.profd.profctl("mark", "web", "deploy")
        ahead = (3 * 3600 + 12 * 60 - int(time.time())) % 86400
        self.env["TZ"] = time.strftime("LOCAL-%H:%M:%S", time.gmtime(ahead))
        self.let_pass(2)

    def shell(self, command, check=True):
        script = PRELUDE + self._exports + command
        return self.profd.run(["bash", "-c", script], check, self.user, env=self.env)

    def ask(self, command):
        return json.loads(self.shell(f"profctl {command} --json").stdout)

    def let_pass(self, seconds):
        goal = self.ask("report")["duration_s"] + seconds
        wait_until(lambda: self.ask("report")["duration_s"] >= goal, "samples", interval=1)

    def await_line(self, mark, column):
        def is_measured():
            return on_line(self.ask("report"), self.target, mark, column)

        wait_until(is_measured, f"{column} of {mark}", interval=1)

    def await_leak(self):
        def is_plain():
            return any(row["leak_probability"] > 0.98 for row in self.ask("leaks")["rows"])

        wait_until(is_plain, "a leak", interval=1)

    def line(self, mark):
        return f"{self.target.script.name}:{self.target.line(mark)}"

    def fill_in(self, command):
        check_harmless(command, self.stand_ins)
        names = "|".join(map(re.escape, self.stand_ins))
        return re.sub(names, lambda match: self.stand_ins[match[0]], command)

    def run(self, example):
        command = self.fill_in(example.text)
        if command.startswith("export "):
            self._exports += command + "\n"
            return
        done = self.shell(command, check=False)
        said = self.said[example.name] = done.stdout + done.stderr
        print(f"$ {example.text}\n{said}")
        status = next((code for part, code in self.statuses.items() if part in command), 0)

        assert done.returncode == status, f"{example.name} gave {done.returncode}: {said}"
        for name in re.findall(r"-o (\w\S*)", command):
            assert (self.folder / name).stat().st_size, example.name
        assert set(headings(example.sample)) <= set(headings(said.splitlines())), example.name
        if "profd attach" in command:
            self.let_pass(2)
        for part, action in self.actions.items():
            if part in example.text:
                action()

    def output(self, part):
        """What the last command that has this text in it printed."""
        return [said for command, said in self.said.items() if part in command][-1]
