import json
import struct
import subprocess
import threading
import time
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cli import profiles
from support import history
from support.clickhouse import DIRECT
from support.daemon import SANITIZER_REPORT
from support.history import SECOND

# profiles.chunk counts its seconds from here.
EPOCH_S = 1_700_000_000
RECORD = struct.Struct("IIqqII")
HEADER_BYTES = 12


def hours_ago(hours):
    """A whole hour, as profiles.chunk counts."""
    return (int(time.time()) // 3600 - hours) * 3600 - EPOCH_S


def encode(profd, chunks):
    """What profiles.chunk describes, as the store holds it."""
    data = profiles.save(profd.cwd / "made.profd", chunks).read_bytes()
    encoded, at = [], HEADER_BYTES
    for _ in chunks:
        _, size, start_ns, end_ns, *_ = RECORD.unpack_from(data, at)
        at += RECORD.size + size
        encoded.append(history.Chunk(start_ns, end_ns, 0, 0, data[at - size : at]))
    return encoded


def install(profd, chunks, name="web", labels=None, **options):
    """Adds an ended recording while the daemon is stopped."""
    history.install(profd, encode(profd, chunks), name, **options)
    history.sql(
        profd,
        "UPDATE recordings SET details = json_set(details, '$.options.labels', json(?))"
        " WHERE id = (SELECT max(id) FROM recordings)",
        json.dumps(labels or {}),
    )


def extend(profd, chunks, uid=0):
    """Adds to the latest recording while the daemon is stopped."""
    for chunk in encode(profd, chunks):
        history.sql(
            profd,
            "INSERT INTO chunks (id, first_id, last_id, recording, uid, start_ns, end_ns, data)"
            " SELECT next, next, next, latest, ?, ?, ?, ?"
            " FROM (SELECT max(last_id) + 1 AS next, max(recording) AS latest FROM chunks)",
            uid,
            chunk.start_ns,
            chunk.end_ns,
            chunk.data,
        )
    history.sql(profd, "UPDATE recordings SET end_ns = ?", chunk.end_ns)


def numbered(seconds):
    """A chunk for each of these seconds, with one sample on a line that says which it is."""
    return [
        profiles.chunk(s, [profiles.row(profiles.frame("f", "/f.py", 1, s), python=0.01)])
        for s in seconds
    ]


def lines(report):
    return {row["line"]: row["samples"] for row in report["rows"]}


def at(second):
    return f"@{EPOCH_S + second}"


def nanoseconds(second):
    return (EPOCH_S + second) * SECOND


class Fleet:
    def __init__(self, cluster, profd, database):
        self.cluster, self.profd, self.database = cluster, profd, database
        self.url = f"{cluster.nodes[0].url}?database={database}"
        self.pushers = []

    def push(self, *args, daemon=None, to=None, **options):
        command = ("push", "--once", "--to", to or self.url, *args)
        return (daemon or self.profd).profctl(*command, **options)

    def start_pusher(self, *args, to=None):
        """Its `log` gives what it has written so far."""
        path = self.profd.root / f"pusher{len(self.pushers)}.txt"
        with open(path, "wb") as log:
            pusher = subprocess.Popen(
                [self.profd.profctl_path, "push", "--to", to or self.url, *args],
                env=self.profd.env,
                stdin=subprocess.DEVNULL,
                stderr=log,
            )
        pusher.log = path.read_text
        self.pushers.append(pusher)
        return pusher

    def stop_pushers(self):
        for pusher in self.pushers:
            pusher.kill()
            pusher.wait()
            print(pusher.log())
        assert not any(SANITIZER_REPORT.search(pusher.log()) for pusher in self.pushers)

    def run(self, command, *args, **options):
        return self.profd.profctl(command, "--fleet", self.url, *args, **options)

    def json(self, command, *args, **options):
        return json.loads(self.run(command, "--json", *args, **options).stdout)

    def report(self, *args, **options):
        return self.json("report", *args, **options)

    def sql(self, query, node=0):
        return self.cluster.nodes[node].rows(query.replace("DB", self.database))

    def taken(self):
        return self.sql("SELECT sum(count_taken) FROM DB.slices FINAL")[0][0]

    def on_each_shard(self, what="count()"):
        query = f"SELECT {what} FROM DB.slices_local FINAL"
        return [(self.sql(query, node) or [[0]])[0][0] for node in range(2)]


class Relay:
    """Stands before the first node. `meddle(request)` decides what becomes of each request.

    It returns a status and a body to answer with, or None to hang up. request.send() passes the
    request on and returns the real answer, and request.table is the one inserted into, if any.
    """

    def __init__(self, fleet):
        self.meddle = lambda request: request.send()
        relay, node = self, fleet.cluster.nodes[0]

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.body = self.rfile.read(int(self.headers["Content-Length"]))
                names = ("frames", "stacks", "slices")
                self.table = next((name for name in names if f".{name}" in self.path), None)
                if answer := relay.meddle(self):
                    self.send_response(answer[0])
                    self.send_header("Content-Length", len(answer[1]))
                    self.end_headers()
                    self.wfile.write(answer[1])

            def send(self):
                headers = {k: v for k, v in self.headers.items() if k == "Content-Encoding"}
                try:
                    request = urllib.request.Request(node.url + self.path, self.body, headers)
                    with DIRECT.open(request) as reply:
                        return reply.status, reply.read()
                except urllib.error.HTTPError as error:
                    return error.code, error.read()

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}?database={fleet.database}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()
