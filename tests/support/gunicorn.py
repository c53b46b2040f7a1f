"""A real gunicorn on a port of its own, serving one of the targets."""

import http.client
import json
import socket
from collections import Counter

from . import process
from .interpreters import SYSTEM
from .target import Target


class Gunicorn(Target):
    def __init__(self, targets, *flags, app="web_app", python=SYSTEM):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port, fd = listener.getsockname()[1], listener.fileno()
            command = [python, "-m", "gunicorn", f"--bind=fd://{fd}", *flags, app]
            script = targets / f"{app.partition(':')[0]}.py"
            super().__init__(command, script=script, cwd=targets, pass_fds=[fd])

    def serve(self, requests):
        """The hot line's CPU time in each worker, by its own clock."""
        spent = Counter()
        for _ in range(requests):
            link = http.client.HTTPConnection("127.0.0.1", self.port, timeout=process.PATIENCE_S)
            link.request("GET", "/")
            pid, cpu = json.load(link.getresponse())
            link.close()
            spent[pid] += cpu
        return spent
