"""A program under test, spoken to in lines (see tests/targets/harness.py)."""

import json
import os
import select
import signal
import subprocess
import tempfile
from contextlib import suppress

from . import process
from .paths import marked_line
from .ways import DEFAULT


def ignore_hangup():
    signal.signal(signal.SIGHUP, signal.SIG_IGN)


class Target(subprocess.Popen):
    """Runs in a session of its own, so that kill() reaches its children and nothing else.

    `way=` starts it as that way of sampling needs; other options go to Popen.
    """

    def __init__(self, command, script=None, user=None, groups=(), env=None, cwd="/", **options):
        if options.pop("way", DEFAULT).ignores_hangup:
            options["preexec_fn"] = ignore_hangup
        self.script = script
        self._pending = b""
        self._errors = tempfile.TemporaryFile()
        defaults = {"LC_ALL": "C.UTF-8", "PYTHONDONTWRITEBYTECODE": "1"}
        super().__init__(
            [str(word) for word in command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            bufsize=0,
            cwd=cwd,
            env={**os.environ, **defaults, **(env or {})},
            start_new_session=True,
            **process.credentials(user, groups),
            **options,
        )

    def complaints(self):
        return os.pread(self._errors.fileno(), 1 << 20, 0).decode(errors="replace")

    def line(self, mark):
        return marked_line(self.script, mark)

    def readline(self):
        while b"\n" not in self._pending:
            waiting = select.poll()
            waiting.register(self.stdout, select.POLLIN)
            readable = waiting.poll(1000 * process.PATIENCE_S)
            assert readable, f"the target said nothing: {self.complaints()}"
            data = self.stdout.read(65536)
            assert data, f"the target ended with {self.poll()}: {self.complaints()}"
            self._pending += data
        line, _, self._pending = self._pending.partition(b"\n")
        return line.decode()

    def expect(self, wanted):
        line = self.readline()
        assert line == wanted, f"the target said {line!r}, not {wanted!r}: {self.complaints()}"

    def send(self, line=""):
        with suppress(BrokenPipeError):
            self.stdin.write(f"{line}\n".encode())

    def ask(self, line=""):
        """Starts the target's next step and returns the JSON with which it answers."""
        self.send(line)
        return json.loads(self.readline())

    def burn(self, seconds, pid=None):
        """Waits for that much more CPU time in the target (or `pid`) and its reaped children."""
        pid = pid or self.pid
        goal = process.cpu_seconds(pid, True) + seconds

        def reached():
            assert self.poll() is None, (
                f"the target ended with {self.returncode}: {self.complaints()}"
            )
            return process.cpu_seconds(pid, True) >= goal

        process.wait_until(reached, f"{seconds} s of CPU time")

    def finish(self):
        """Asks the target to end now, and checks that it found itself undisturbed."""
        self.send()
        code = self.wait(process.PATIENCE_S)
        assert code == 0, f"the target ended with {code}: {self.complaints()}"

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.wait(process.PATIENCE_S)
