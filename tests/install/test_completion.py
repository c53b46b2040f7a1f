"""Completion: that it follows --help, and what a press of Tab does in each real shell."""

import fcntl
import os
import pty
import re
import select
import subprocess
import termios

import pytest

from support import process

# Each starts with none of the user's settings, and finds the scripts as it finds any package's.
SHELLS = {
    "bash": (["bash", "--norc"], ". /usr/share/bash-completion/bash_completion"),
    "zsh": (
        ["zsh", "--no-rcs"],
        "bindkey -e; fpath+=$XDG_DATA_DIRS/zsh/site-functions; autoload compinit; compinit -uD",
    ),
    "fish": (["fish", "--private"], "set fish_autosuggestion_enabled 0"),
}
TAB, TO_START = "\t", "\x01"


def offered(profd, program, *words, **options):
    lines = profd.run([program, "--complete", *words], **options).stdout.splitlines()
    return [line.split("\t")[0] for line in lines[1:]]


class Terminal:
    def __init__(self, profd, shell, prefix):
        command, setup = SHELLS[shell]
        # fish would otherwise start to make completions from every manual page, and leave that on.
        (profd.root / ".local/share/fish/generated_completions").mkdir(parents=True, exist_ok=True)
        env = {key: value for key, value in profd.env.items() if not key.startswith("XDG_")}
        env.update(HOME=str(profd.root), TERM="vt100", XDG_DATA_DIRS=str(prefix / "share"))
        self.fd, inner = pty.openpty()
        termios.tcsetwinsize(inner, (24, 500))
        self.shell = subprocess.Popen(
            command,
            env=env,
            cwd=profd.cwd,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
            **dict.fromkeys(("stdin", "stdout", "stderr"), inner),
        )
        os.close(inner)
        self.read_until(r"[#$%>] ")
        self.send(f"{setup}; echo se''t\r", r"set\r\n")

    def read_until(self, pattern):
        text = ""
        while not (found := re.search(pattern, text)):
            assert select.select([self.fd], [], [], process.PATIENCE_S)[0], text
            text += os.read(self.fd, 65536).decode(errors="replace")
        return found

    def send(self, keys, pattern):
        os.write(self.fd, keys.encode())
        return self.read_until(pattern)

    def complete(self, typed):
        """The words of the line after one Tab, as the shell itself splits them."""
        keys = f"{typed}{TAB}{TO_START}printf '<%s>' BEGIN \x05 END\r"
        # zsh takes back the slash after a folder.
        return self.send(keys, "<BEGIN><(.*?)/?><END>")[1].split("><")

    def close(self):
        self.shell.kill()
        self.shell.wait()
        os.close(self.fd)


@pytest.mark.parametrize("program", ["profd", "profctl"])
def test_it_offers_the_commands_and_flags_that_help_lists(profd, program):
    listing = profd.run([program, "--help"]).stdout.split("Commands:\n")[1].split("\n\n")[0]
    commands = re.findall(r"(?m)^  (\w+)", listing)
    assert offered(profd, program, "") == commands and len(commands) > 5
    for command in commands:
        text = profd.run([program, command, "--help"]).stdout
        listed = set(re.findall(r"(?m)^  (?:-\w,|   ) (--[\w-]+)", text))
        flags = set(offered(profd, program, command, "-"))
        mentioned = set(re.findall(r"--[\w-]+", text))
        # record takes two of py-spy's flags that py-spy does not list either.
        assert listed <= flags <= mentioned | {"--hideprogress", "--capture"}, command


@pytest.mark.parametrize("flag", ["--format", "--by", "--sort", "--mode"])
def test_it_offers_the_values_that_a_wrong_one_is_answered_with(profd, flag):
    command = "export" if flag == "--format" else "report"
    said = profd.profctl(command, flag, "zzzzzz", check=False).stderr
    assert ", ".join(values := offered(profd, "profctl", command, flag, "")) in said
    assert len(values) > 2


def test_recordings_come_from_the_socket_on_the_line_and_only_to_who_may_see_them(profd, spawn):
    profd.profd("attach", spawn("allocations").pid, "--name", "web")
    elsewhere = {"env": {"PROFD_SOCKET": str(profd.root / "none")}}
    assert offered(profd, "profctl", "top", "w", **elsewhere) == []
    assert offered(profd, "profctl", "--socket", profd.socket, "top", "w", **elsewhere) == ["web"]
    assert offered(profd, "profctl", "top", "w", user="nobody") == []
    profd.profd("detach", "web")
    assert offered(profd, "profd", "detach", "w") == []
    assert offered(profd, "profctl", "report", "w") == ["web"]


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.long
def test_tab_in_a_real_shell(profd, spawn, prefix, shell):
    target = spawn("allocations")
    name = "web:$(touch ran) it's"
    profd.profd("attach", target.pid, "--name", name)
    for file in ("night.profd", "my notes.txt", "folder.txt", "folders/inner.profd"):
        (profd.cwd / file).parent.mkdir(exist_ok=True)
        (profd.cwd / file).touch()
    terminal = Terminal(profd, shell, prefix)
    try:
        for before, typed, expected in [
            ("profctl", "anno", "annotate"),
            ("profctl export", "--form", "--format"),
            ("profctl export -f", "spee", "speedscope"),
            ("profctl export", "--format=spee", "--format=speedscope"),
            ("profctl export -o", "my", "my notes.txt"),
            ("profctl export", "--output=my", "--output=my notes.txt"),
            ("profctl export --limit", "my", "my"),
            ("profctl report --by=file", "we", name),
            ("profctl report", "web:", name),
            ("profctl report", "ni", "night.profd"),
            ("profctl report", "folders/i", "folders/inner.profd"),
            ("profctl window stop x --location", "fol", "folders"),
            ("profctl record", "--subp", "--subprocesses"),
            ("profd", "att", "attach"),
            ("profd attach --trigger", "t", "timer"),
            ("profd detach", "--al", "--all"),
            ("profd attach", "--al", "--al"),
            ("profd run --rate=5 --", "profct", "profctl"),
            ("profd run --label a=b profctl", "anno", "annotate"),
        ]:
            assert terminal.complete(f"{before} {typed}") == [*before.split(), expected]
    finally:
        terminal.close()
    assert not (profd.cwd / "ran").exists()
    assert str(target.pid) in offered(profd, "profd", "attach", "")
