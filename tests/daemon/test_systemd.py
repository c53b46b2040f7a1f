"""What `meson install` puts down, and the installed units under a real systemd."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from daemon.helpers import ALICE, BOB
from support import clickhouse, marked_line, paths, wait_until
from support.daemon import SANITIZER_REPORT

DRIVE = f"""
set -ex
trap 'touch /shared/done' EXIT
cd /shared
as() {{ uid=$1; shift; setpriv --reuid=$uid --regid=$uid --clear-groups "$@"; }}
has_samples() {{ as {ALICE} profctl report --json web > $1 && grep -q Cart.total $1; }}

systemd-sysusers
grep ^profd: /etc/group
id -u profd > reader-uid
systemctl start profd.socket web.service clickhouse.service
as {BOB} profctl status
systemctl is-active profd.service
profd attach --unit web --trigger kernel
until has_samples report.json; do sleep 0.2; done
profctl status --json > status.json
as {BOB} profctl status --json > stranger.json
cat /proc/[0-9]*/status > processes

echo secret > /etc/profd/serve.token
chmod 600 /etc/profd/serve.token
echo 'OPTIONS=--listen 127.0.0.1:8000' > /etc/profd/serve.env
systemctl start profd-serve.service
get() {{
    exec 3<>/dev/tcp/127.0.0.1/8000 || return
    printf 'GET %s HTTP/1.0\\nHost: localhost\\nAuthorization: Bearer secret\\n\\n' "$1" >&3
    cat <&3
}}
until (get '/?recording=web' > served.html); do sleep 0.2; done
cat "/proc/$(systemctl show --value -p MainPID profd-serve.service)/status" > server
systemctl stop profd-serve.service

systemctl reload profd.service
systemctl restart web.service
systemctl restart profd.service
profctl reset web
until has_samples resumed.json; do sleep 0.2; done

systemctl kill --kill-whom=main --signal=KILL profd.service
until [ "$(systemctl show --value -p NRestarts profd.service)" = 1 ]; do sleep 0.2; done
profctl reset web
until has_samples recovered.json; do sleep 0.2; done

profd detach web
profctl report --json web > local.json
url=http://127.0.0.1:8123
until profctl push --init --to $url; do sleep 0.2; done
echo URL=$url > /etc/profd/push.env
push_until() {{
    systemctl restart profd-push.service
    until grep -qs "$1" profd-push.log; do sleep 0.2; done
}}
push_until 'sent '
profctl report --json --fleet $url > fleet.json
cat "/proc/$(systemctl show --value -p MainPID profd-push.service)/status" > pusher
(umask 077; echo pusher:wrong > /etc/profd/push.credentials)
push_until 'Wrong password'

systemctl start native.service
profd attach --unit native --native
until profctl report --json native > native.json && grep -q libspin native.json; do sleep 0.2; done

systemctl start confined.service
profd attach --unit confined --heap
until profctl report --json confined | grep -c '"live_bytes": *[1-9]'; do sleep 0.2; done
profctl status --json confined > confined-status.json
cat "/proc/$(systemctl show --value -p MainPID confined.service)/status" > confined
profd stop
touch passed
"""

UNITS = {
    "sysinit.target": "[Unit]\n",
    "basic.target": "[Unit]\n",
    "web.service": f"""[Service]
ExecStart=/usr/bin/setpriv --reuid={ALICE} --regid={ALICE} --clear-groups \\
    /usr/bin/python3 /shared/targets/busy.py
StandardOutput=append:/shared/web.log
""",
    "native.service": """[Service]
ExecStart=/usr/bin/python3 -c "import ctypes; ctypes.CDLL('/shared/libspin.so').spin()"
""",
    # A call that is not on its list kills it.
    "confined.service": """[Service]
ExecStart=/usr/bin/python3 -c "import time; [time.sleep(0.01) or bytes(2**18) for _ in range(9000)]"
User=nobody
ProtectSystem=strict
NoNewPrivileges=yes
MemoryDenyWriteExecute=yes
LockPersonality=yes
RestrictNamespaces=yes
SystemCallArchitectures=native
SystemCallFilter=@system-service
SystemCallFilter=~@privileged @resources
""",
    "clickhouse.service": f"""[Service]
ExecStart={clickhouse.SERVER} --config-file=/shared/config.xml
StandardOutput=append:/shared/clickhouse.log
""",
    "drive.service": """[Service]
Type=oneshot
ExecStart=/bin/bash /shared/drive
StandardOutput=append:/shared/drive.log
""",
}


def build_library_with_a_separate_debug_file(folder):
    (folder / "spin.c").write_text("void spin(void) { for (volatile int i = 0;;) i = 1; }\n")
    for command in (
        "cc -g -shared -fPIC -o libspin.so spin.c",
        "objcopy --only-keep-debug libspin.so libspin.debug",
        "objcopy --strip-all --add-gnu-debuglink=libspin.debug libspin.so",
    ):
        subprocess.run(command.split(), cwd=folder, check=True)


def install(folder):
    command = ["meson", "install", "--no-rebuild", "-C", paths.BUILD, "--destdir", folder]
    subprocess.run(command, check=True, capture_output=True)


def boot(own_slice, scratch):
    """Runs systemd until its drive script is done, checks that it passed, and returns the logs."""
    shared = scratch / "shared"
    enter = f'echo $$ > {own_slice}/cgroup.procs && exec "$@"'
    unshare = "unshare --pid --fork --kill-child --mount --net --uts --ipc --cgroup".split()
    script = Path(__file__).with_name("boot-systemd")
    system = subprocess.Popen(
        ["sh", "-c", enter, "sh", *unshare, script, scratch], stdin=subprocess.DEVNULL
    )
    try:
        wait_until(lambda: (shared / "done").exists() or system.poll() is not None, "systemd")
    finally:
        system.kill()
        system.wait()
        logs = "".join(
            path.read_text() for path in [*shared.glob("*.log"), *shared.glob("console")]
        )
        print(logs)
    assert (shared / "passed").exists() and not SANITIZER_REPORT.search(logs)
    return logs


@pytest.fixture
def installed(scratch):
    install(scratch / "installed")
    return scratch / "installed"


def test_install_puts_everything_down_and_keeps_an_existing_configuration(installed):
    names = {path.name for path in installed.rglob("*")}
    pages = {path.stem for path in (paths.ROOT / "man").glob("*.scd")}
    assert {"profd", "profctl", "profd.service", "profd.socket", "sysusers.d", *pages} <= names
    config = installed / "etc/profd/profd.conf"
    assert config.read_text() == (paths.ROOT / "packaging/profd.conf").read_text()
    config.write_text("# mine\n")
    install(installed)
    assert config.read_text() == "# mine\n"


@pytest.mark.parametrize("name", ["profd.service", "profd-serve.service", "profd-push.service"])
def test_systemd_rates_the_exposure_at_4_or_less(installed, name):
    (unit,) = installed.rglob(name)
    command = ["systemd-analyze", "security", "--offline=true", "--threshold=40", unit]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_installed_units_profile_another_users_service(own_slice, installed, scratch, public):
    shared, units = scratch / "shared", scratch / "units"
    shutil.copytree(public / "targets", shared / "targets")
    build_library_with_a_separate_debug_file(shared)
    units.mkdir()
    for name, text in UNITS.items():
        (units / name).write_text(text)
    # There is no journal here; nothing else about the service is changed.
    for name in ("profd", "profd-serve", "profd-push"):
        (units / f"{name}.service.d").mkdir()
        (units / f"{name}.service.d/log.conf").write_text(
            f"[Service]\nStandardOutput=append:/shared/{name}.log\n"
            # The leak check of a sanitized build takes ptrace, which the clients' units forbid.
            + ("" if name == "profd" else "Environment=ASAN_OPTIONS=detect_leaks=0\n")
        )
    (shared / "drive").write_text(DRIVE)
    # The network is the namespace's own, so any port is free.
    (shared / "users.xml").write_text(clickhouse.USERS)
    (shared / "config.xml").write_text(
        clickhouse.CONFIG.format(
            http=8123, tcp=9000, folder="/var/lib", shards=clickhouse.SHARD.format(9000), secure=""
        )
    )
    logs = boot(own_slice, scratch)
    assert "reloaded the configuration" in logs

    for name in ("report", "resumed", "recovered"):
        rows = json.loads((shared / f"{name}.json").read_text())["rows"]
        assert marked_line(paths.TARGETS / "busy.py", "HOT") in [row["line"] for row in rows]
    (recording,) = json.loads((shared / "status.json").read_text())["recordings"]
    assert (recording["uid"], recording["trigger"], recording["notes"]) == (ALICE, "kernel", [])
    assert json.loads((shared / "stranger.json").read_text())["recordings"] == []
    assert "Cart.total" in (shared / "served.html").read_text()
    assert "/spin.c" in (shared / "native.json").read_text()
    (confined,) = json.loads((shared / "confined-status.json").read_text())["recordings"]
    assert (confined["uid"], confined["notes"]) == (65534, [])
    assert "Seccomp:\t2" in (shared / "confined").read_text()
    local, fleet = (json.loads((shared / f"{x}.json").read_text()) for x in ("local", "fleet"))
    assert fleet["totals"] == local["totals"]
    for name in ("server", "pusher"):
        status = (shared / name).read_text()
        assert "Uid:\t0\t" not in status and "CapBnd:\t0000000000000000" in status
    (reader,) = re.findall(
        r"(?s)Name:\tprofd-reader.*?Seccomp:", (shared / "processes").read_text()
    )
    assert f"Uid:\t{int((shared / 'reader-uid').read_text())}\t" in reader
    assert "Gid:\t65534" in reader and "CapPrm:\t0000000000000000" in reader
