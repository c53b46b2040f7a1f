"""The shop of tests/targets/shop, on a real framework and server, and its customers."""

import http.client
import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from . import interpreters, process
from .paths import FRAMEWORKS_PYTHON
from .target import Target

GUNICORN = "-m gunicorn --bind=fd://{fd} {module}:app"
SERVERS = {
    "sync": GUNICORN + " --workers=2",
    "threads": GUNICORN + " --threads=4",
    "gevent": GUNICORN + " --worker-class=gevent",
    "uvicorn": "-m uvicorn --fd={fd} --no-access-log {module}:asgi",
    "uwsgi": "--http-socket=fd://{fd} --module={module}:app --master --threads=2 --disable-logging",
    "itself": "{module}.py {fd}",
}


def release(name):
    """A Python and its environment: "old" is Debian's, "new" is conda-forge's.

    A version such as "3.14" runs those frameworks that are pure Python on that CPython.
    """
    if name == "old":
        return interpreters.SYSTEM, {}
    if not FRAMEWORKS_PYTHON.exists():
        pytest.skip("the newer frameworks are fetched with micromamba")
    if name == "new":
        return FRAMEWORKS_PYTHON, {}
    is_old = int(name.rstrip("t").split(".")[1]) < 12
    new = next(FRAMEWORKS_PYTHON.parents[1].glob("lib/python3.??/site-packages"))
    return interpreters.require(name), {
        "PYTHONPATH": "/usr/lib/python3/dist-packages" if is_old else str(new)
    }


class Shop(Target):
    def __init__(self, targets, scratch, framework, server, age, **options):
        python, env = release(age)
        self.server = server
        self.latencies = []
        self.log_path = scratch / "shop.log"
        program = [python]
        if server == "uwsgi":
            program = ["uwsgi_python3" if age == "old" else Path(python).with_name("uwsgi")]
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port, fd = listener.getsockname()[1], listener.fileno()
            words = SERVERS[server].format(fd=fd, module=f"on_{framework}").split()
            super().__init__(
                [*program, *words],
                script=targets / "shop/work.py",
                cwd=targets / "shop",
                env={**env, "SHOP_LOG": str(self.log_path), "HOME": str(scratch)},
                pass_fds=[fd],
                **options,
            )

    def visit(self, requests, at_once=1):
        """Each request is "METHOD PATH KIND". Those of one customer share a connection."""

        def customer(own):
            link = http.client.HTTPConnection("127.0.0.1", self.port, timeout=process.PATIENCE_S)
            for method, path, kind in map(str.split, own):
                start = time.monotonic()
                link.request(method, path, headers={"Kind": kind})
                response = link.getresponse()
                response.read()
                self.latencies.append(time.monotonic() - start)
                assert (response.status == 200) == (kind != "lost"), self.complaints()
                if self.server == "uwsgi":  # it closes each connection without saying so
                    link.close()
            link.close()

        with ThreadPoolExecutor(at_once) as pool:
            list(pool.map(customer, (requests[i::at_once] for i in range(at_once))))

    def log(self):
        return [json.loads(line) for line in self.log_path.read_text().splitlines()]
