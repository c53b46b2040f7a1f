"""One private installation of profd: its own binaries, socket, state and configuration."""

import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from . import process, ways

SANITIZER_REPORT = re.compile(r"(Address|Leak|UndefinedBehavior)Sanitizer|: runtime error: ")


class Profd:
    def __init__(self, binaries, parent="/tmp", way=ways.DEFAULT):
        self.way = way  # its flags are added to each attach and run
        self.root = Path(tempfile.mkdtemp(prefix="d", dir=parent))
        self.root.chmod(0o755)
        self.socket = self.root / "sock"
        self.state = self.root / "state"
        self.config = self.root / "profd.conf"
        self.config.touch(0o644)
        self.cwd = self.root / "cwd"
        self.cwd.mkdir()
        self.cwd.chmod(0o1777)
        # Links of its own let /proc/PID/exe tell this installation's processes from all others.
        self.bin = self.root / "bin"
        shutil.copytree(binaries, self.bin, copy_function=os.link)
        self.profd_path = self.bin / "profd"
        self.profctl_path = self.bin / "profctl"
        self.env = {
            **{key: value for key, value in os.environ.items() if not key.startswith("SUDO_")},
            "PATH": f"{self.bin}:{os.environ['PATH']}",
            "LC_ALL": "C.UTF-8",
            "PYTHONDONTWRITEBYTECODE": "1",
            "PROFD_SOCKET": str(self.socket),
            "PROFD_STATE_DIR": str(self.state),
            "PROFD_CONFIG": str(self.config),
            "UBSAN_OPTIONS": "print_stacktrace=1",
        }
        self.recording_flags = ()  # and so are these
        self.final_log = ""
        self._served = []

    def run(self, command, check=True, user=None, groups=(), env=None, **options):
        """Runs any command in this installation's environment; `env` adds to it."""
        defaults = {"cwd": self.cwd, "timeout": 2 * process.PATIENCE_S}
        if options.get("text", True):
            defaults.update(encoding="utf-8", errors="surrogateescape")
        if "input" not in options:
            defaults["stdin"] = subprocess.DEVNULL
        done = subprocess.run(
            [str(word) for word in command],
            capture_output=True,
            env={**self.env, **(env or {})},
            **process.credentials(user, groups),
            **{**defaults, **options},
        )
        assert not SANITIZER_REPORT.search(str(done.stderr)), done.stderr
        if check:
            assert done.returncode == 0, f"{done.args} gave {done.returncode}: {done.stderr}"
        return done

    def profd(self, *args, **options):
        if args[:1] in (("attach",), ("run",)):
            args = (args[0], *self.way.flags, *self.recording_flags, *args[1:])
        return self.run([self.profd_path, *args], **options)

    def profctl(self, *args, **options):
        return self.run([self.profctl_path, *args], **options)

    def report(self, *args, **options):
        return json.loads(self.profctl("report", "--json", *args, **options).stdout)

    def serve(self, *args, wrapper=()):
        """Starts `profd serve` and waits until it listens. Without this, `attach` starts one."""
        with open(self.root / "serve.log", "ab") as log:
            command = [str(word) for word in (*wrapper, self.profd_path, "serve", *args)]
            # In the session of the tests, its roll-ups would give way to every one of them.
            daemon = subprocess.Popen(
                command,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._served.append(daemon)
        process.wait_until(lambda: daemon.poll() is not None or self.answers(), "the socket")
        assert daemon.poll() is None, self.log()
        return daemon

    def answers(self):
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.socket)) == 0

    def recordings(self):
        """What the method List says, as profd-protocol(7) describes it."""
        with socket.socket(socket.AF_UNIX) as link:
            link.settimeout(process.PATIENCE_S)
            link.connect(str(self.socket))
            link.sendall(b'{"method":"io.profd.List","parameters":{}}\0')
            reply = b""
            while not reply.endswith(b"\0"):
                data = link.recv(65536)
                assert data, "the daemon hung up"
                reply += data
        return json.loads(reply[:-1])["parameters"]["recordings"]

    def processes(self):
        """The command line of each live profd process of this installation, by pid."""
        found = {}
        for entry in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError):
                if os.readlink(f"/proc/{entry}/exe") == str(self.profd_path):
                    words = Path(f"/proc/{entry}/cmdline").read_text(errors="replace")
                    found[int(entry)] = words.split("\0")[:-1]
        return found

    def open_files(self):
        return [path for pid in self.processes() for path in process.open_files(pid)]

    def reads(self, pid):
        """Whether this installation has the process's memory open, as under any way of sampling."""
        return f"/proc/{pid}/mem" in self.open_files()

    def grip(self, *pids):
        """All that the kernel shows of a hold on these processes; empty if they are free.

        The kernel does not say whose a perf event is, so events count only while no other
        process is being read.
        """
        files = self.open_files()
        found = [f"traced by {tracer}" for pid in pids for tracer in process.tracers(pid)]
        found += [path for path in files for pid in pids if path.startswith(f"/proc/{pid}/")]
        if not any(re.fullmatch(r"/proc/\d+/mem", path) for path in files):
            found += [path for path in files if "[perf_event]" in path]
        return found

    def log(self):
        logs = [*self.root.glob("*.log"), *self.state.glob("*.log")]
        return "".join(path.read_text(errors="replace") for path in logs)

    def close(self):
        """Stops the daemon, and fails if that leaves a process or any role hit a sanitizer.

        Afterwards `final_log` holds what the daemon wrote.
        """
        try:
            if self.answers():
                self.profd("stop", check=False)
            process.wait_until(lambda: not self.processes(), "profd's processes to end", 20)
        finally:
            for pid in self.processes():
                process.kill(pid)
            for daemon in self._served:
                daemon.kill()
                daemon.wait()
            self.final_log = self.log()
            shutil.rmtree(self.root)
        assert not SANITIZER_REPORT.search(self.final_log), self.final_log
