import http.client
import json
import re
import subprocess
from collections import namedtuple

import pytest

from support import process, wait_until
from support.daemon import SANITIZER_REPORT

Reply = namedtuple("Reply", "status headers body text")


class Server:
    """`profctl serve` on a free port of loopback."""

    def __init__(self, profd, log, flags, user, env):
        self.log = log
        with open(log, "wb") as errors:
            self.process = subprocess.Popen(
                [profd.profctl_path, "serve", "--listen", "127.0.0.1:0", *flags],
                env={**profd.env, **env},
                cwd=profd.cwd,
                stdin=subprocess.DEVNULL,
                stderr=errors,
                **process.credentials(user),
            )

    def wait_for_port(self):
        wait_until(lambda: "\n" in self.log.read_text(), "the server's first line")
        found = re.search(r"serving (http://127\.0\.0\.1:(\d+))/", self.log.read_text())
        assert found, self.log.read_text()
        self.url, self.port = found[1], int(found[2])

    def send(self, path, method="GET", **headers):
        link = http.client.HTTPConnection("127.0.0.1", self.port, timeout=process.PATIENCE_S)
        link.request(method, path, headers=headers)
        return link

    def get(self, path, method="GET", **headers):
        link = self.send(path, method, **headers)
        response = link.getresponse()
        body = response.read()
        link.close()
        return Reply(response.status, response.headers, body, body.decode(errors="replace"))

    def json(self, path):
        return json.loads(self.get(path).text)

    def workers(self):
        return process.children(self.process.pid)

    def stop(self):
        self.process.terminate()
        try:
            assert self.process.wait(process.PATIENCE_S) == 0, self.log.read_text()
        finally:
            self.process.kill()
        assert not SANITIZER_REPORT.search(self.log.read_text()), self.log.read_text()


@pytest.fixture
def serve(profd, scratch):
    """serve(*flags, user=, env=) starts a Server."""
    started = []

    def start(*flags, user=None, env=None):
        started.append(Server(profd, scratch / f"http{len(started)}.log", flags, user, env or {}))
        started[-1].wait_for_port()
        return started[-1]

    yield start
    for server in started:
        server.stop()
