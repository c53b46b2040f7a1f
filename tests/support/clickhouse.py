"""A private ClickHouse cluster on loopback."""

import json
import socket
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

from . import process

SERVER = Path("/usr/sbin/clickhouse-server")
PASSWORD = "s3cret:p@ss"

CONFIG = """<yandex>
<logger><level>warning</level><console>1</console></logger>
<listen_host>127.0.0.1</listen_host>
<http_port>{http}</http_port><tcp_port>{tcp}</tcp_port>{secure}
<path>{folder}/data/</path><users_config>users.xml</users_config>
<timezone>Asia/Kathmandu</timezone><mark_cache_size>5368709120</mark_cache_size>
<remote_servers><fleet>{shards}</fleet></remote_servers>
</yandex>"""
SHARD = "<shard><replica><host>127.0.0.1</host><port>{}</port></replica></shard>"
SECURE = """<https_port>{port}</https_port><openSSL><server>
<certificateFile>{folder}/cert.pem</certificateFile><privateKeyFile>{folder}/key.pem</privateKeyFile>
<verificationMode>none</verificationMode></server></openSSL>"""
USER = """<{0}><password>{1}</password><networks><ip>127.0.0.1</ip></networks>
<profile>{2}</profile><quota>default</quota></{0}>"""
# Fifty milliseconds, the default, is too little for a neighbour on a loaded machine.
PATIENT = "<connect_timeout_with_failover_ms>10000</connect_timeout_with_failover_ms>"
USERS = f"""<yandex>
<profiles><default>{PATIENT}</default><reading>{PATIENT}<readonly>2</readonly></reading></profiles>
<quotas><default/></quotas><users>{USER.format("default", "", "default")}
{USER.format("pusher", PASSWORD, "default")}{USER.format("reader", PASSWORD, "reading")}</users>
</yandex>"""

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def reserve_port():
    """While this stays open the kernel hands its port to nobody, yet a server may listen on it."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


class Node:
    def __init__(self, folder):
        self.folder = folder
        self.holders = [reserve_port() for _ in range(3)]
        self.http, self.tcp, self.https = (holder.getsockname()[1] for holder in self.holders)
        self.url = f"http://127.0.0.1:{self.http}"
        self.server = None
        folder.mkdir()

    def configure(self, nodes, secure):
        if secure:
            command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem"
            command += " -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
            subprocess.run(command.split(), cwd=self.folder, check=True, capture_output=True)
        (self.folder / "users.xml").write_text(USERS)
        (self.folder / "config.xml").write_text(
            CONFIG.format(
                http=self.http,
                tcp=self.tcp,
                folder=self.folder,
                shards="".join(SHARD.format(node.tcp) for node in nodes),
                secure=SECURE.format(port=self.https, folder=self.folder) if secure else "",
            )
        )

    def start(self):
        with open(self.folder / "log", "ab") as log:
            self.server = subprocess.Popen(
                [SERVER, f"--config-file={self.folder}/config.xml"],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        process.wait_until(lambda: self.server.poll() is not None or self.answers(), "ClickHouse")
        assert self.server.poll() is None, (self.folder / "log").read_text()

    def answers(self):
        with socket.socket() as native, socket.socket() as web:
            return not (
                native.connect_ex(("127.0.0.1", self.tcp))
                or web.connect_ex(("127.0.0.1", self.http))
            )

    def kill(self):
        if self.server:
            self.server.kill()
            self.server.wait()

    def run(self, statement):
        url = f"{self.url}/?output_format_json_quote_64bit_integers=0"
        try:
            with DIRECT.open(url, statement.encode(), process.PATIENCE_S) as reply:
                return reply.read()
        except urllib.error.HTTPError as error:
            raise AssertionError(error.read().decode(errors="replace")) from None

    def rows(self, query):
        return json.loads(self.run(f"{query} FORMAT JSONCompact"))["data"]


class Cluster:
    """Its name in ClickHouse is "fleet". With `secure`, the first node also speaks HTTPS."""

    def __init__(self, folder, shards=2, secure=False):
        self.nodes = [Node(folder / f"node{number}") for number in range(shards)]
        for node in self.nodes:
            node.configure(self.nodes, secure and node is self.nodes[0])

    def __enter__(self):
        try:
            for node in self.nodes:
                node.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in self.nodes:
            node.kill()
            for holder in node.holders:
                holder.close()

    def each(self, database="profd"):
        """The flags that name every node."""
        return [word for node in self.nodes for word in ("--to", f"{node.url}?database={database}")]
