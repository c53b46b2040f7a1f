"""Every example of the README and the manual, taken from the page and run on real programs.

A section that no test here claims runs against a recording of tests/targets/storefront.py.
"""

import json
import os
import re
import socket
import struct
import subprocess
from contextlib import closing

import pytest
from gpu.test_gpu import Host
from manual.pages import EXAMPLES
from manual.stage import Stage, check_harmless, headings
from serve.conftest import serve  # noqa: F401

from daemon.helpers import unique
from daemon.test_own_daemon import BURN, alice  # noqa: F401
from support import clickhouse, process, tool, wait_until
from support.containers import Podman
from support.gunicorn import Gunicorn
from support.interpreters import SYSTEM
from support.paths import ROOT
from support.shop import Shop

pytestmark = pytest.mark.long

PACKAGE, SOURCE = "tests/install/bare-root", "tests/install/from-source"
RELEASE = "tests/install/any-linux"
UNITS = "tests/daemon/test_systemd.py"

# What would change the machine or never end, each with the file that does the same in a safe place.
ELSEWHERE = {
    "packaging/demo": "tests/structure/test_demo.py",
    "tests/run": ".ci/run",
    "packaging/build-deb": PACKAGE,
    "sudo apt install ./build-deb/profd_*.deb": PACKAGE,
    "packaging/build-release": RELEASE,
    "pip install --no-index --find-links build-release profd": RELEASE,
    'sudo "$(command -v profd)" attach PID': RELEASE,
    "sudo tar -C /usr/local --strip-components=1 -xf profd-*-linux-x86_64.tar.gz": RELEASE,
    "pip install git+file:///path/to/profd": SOURCE,
    "packaging/build-image": "tests/kubernetes/run",
    "helm install profd packaging/chart -n profd --create-namespace": "tests/kubernetes/run",
    "packaging/kubectl-profd report prod/shop": "tests/kubernetes/run",
    "packaging/install-deps": "tests/run",
    "meson setup build": SOURCE,
    "meson compile -C build": SOURCE,
    "sudo meson install -C build": SOURCE,
    "meson setup build-arm64 -Dtests=false --cross-file packaging/aarch64.cross": (
        "packaging/build-deb"
    ),
    "sudo systemd-sysusers": UNITS,
    "sudo systemctl daemon-reload": UNITS,
    "sudo systemctl enable --now profd.service": UNITS,
    "echo URL=https://db.example.com:8443 | sudo tee /etc/profd/push.env": UNITS,
    "sudo install -m 600 credentials /etc/profd/push.credentials": UNITS,
    "sudo systemctl enable --now profd-push": UNITS,
    "sudo sh -c 'umask 077; head -c 20 /dev/urandom | base32 > /etc/profd/serve.token'": UNITS,
    "echo 'OPTIONS=--listen :7763' | sudo tee /etc/profd/serve.env": UNITS,
    "sudo systemctl enable --now profd-serve": UNITS,
    **{each.name: "tests/kubernetes/run" for each in EXAMPLES if each.page == "profd-kubernetes.7"},
    "snakeviz slow.pstats": "tests/cli/test_export.py",
    "outer (app.py:31)": "tests/sampling/test_native.py",
}
# Nothing runs these.
UNTESTED = {"[Service]"}

claimed = set()


def covers(page, *sections):
    """Hands a test the examples of those sections, or of the whole page."""
    chosen = [e for e in EXAMPLES if e.page == page and (not sections or e.section in sections)]
    assert chosen and {e.section for e in chosen} >= set(sections), (page, sections)
    claimed.update((example.page, example.section) for example in chosen)
    return pytest.mark.parametrize("examples", [chosen], ids=[page])


def is_run(example):
    return example.name not in {*ELSEWHERE, *UNTESTED}


def follow(stage, examples, others=None):
    """`others` checks what is no plain command, by how it starts."""
    others = {"[": check_configuration, **(others or {})}
    for example in filter(is_run, examples):
        check = next((f for start, f in others.items() if example.text.startswith(start)), None)
        assert check or example.is_command, f"nothing checks {example.name} in {example.page}"
        (check or Stage.run)(stage, example)


def check_configuration(stage, example):
    """Only doctor reads it, since a daemon would attach to whatever its rules match."""
    path = stage.folder / "example.conf"
    path.write_text(example.text)
    said = stage.profd.profd("doctor", "--config", path, check=False).stdout
    assert re.search(r"^ok +config", said, re.M), said
    for rule, unit in re.findall(r"\[rule (\w+)\]\nunit = (\S+)", example.text):
        assert re.search(f"{rule}.*{unit}", said), said


def assert_sample_has(stage, examples, command, *patterns):
    (sample,) = (e.sample for e in examples if command in e.name and e.sample)
    for pattern in patterns:
        assert re.search(pattern, "\n".join(sample), re.M), pattern
        assert re.search(pattern, stage.output(command), re.M), pattern


def hang(stage):
    stage.open_store()
    stage.target.ask("deadlock")
    dump = f"profctl dump {stage.target.pid}"
    wait_until(lambda: stage.shell(dump, check=False).returncode == 3, "the deadlock", interval=0.2)
    stage.statuses["profctl dump"] = 3


@pytest.fixture
def stage(profd, spawn):
    return Stage(profd, spawn)


@covers("README")
def test_the_readme_shows_what_top_does(stage, examples):
    stage.show(stage.spawn(ROOT / "packaging/demo.py", ready=False))
    stage.target.readline()
    stage.actions["--heap"] = stage.await_leak
    (stage.folder / "app.py").write_text(BURN)
    stage.stand_ins["python app.py"] = f"{SYSTEM} app.py"

    def check_screen(stage, example):
        assert "app.py:2" in stage.output("profctl report")
        frame = stage.output("profctl top")
        assert set() < set(headings(example.text.splitlines())) <= set(headings(frame.splitlines()))
        for screen in (example.text, frame):
            assert re.search(rf"{stage.line('slow')} .*cents \+= PRICES", screen)
            assert re.search(rf"{stage.line('grows')} .*RECEIPTS.append.* LEAK$", screen, re.M)

    follow(stage, sorted(examples, key=lambda e: not e.is_command), {"demo (pid": check_screen})


@covers("profd-recipes.7", "A SLOW ENDPOINT")
def test_a_slow_endpoint(stage, examples, public, scratch):
    def traffic():
        keys = ["slow" if turn == 25 else "1" for turn in range(50)]
        shop.visit([*["GET /orders/ -"] * 30, *[f"GET /pay/{key} -" for key in keys]])

    shop = Shop(public / "targets", scratch, "orm", "sync", "old")
    try:
        shop.visit(["GET /report -"])
        stage.show(shop)
        stage.actions["profd attach"] = traffic
        follow(stage, examples)
    finally:
        shop.kill()

    assert "GET /orders/" in stage.output("--by endpoint")
    assert re.search(r"SOURCE\n.*orders.html:4 .*order.customer.name", stage.output("--mine"))
    rare = stage.line("RARE WAIT")
    assert re.search(rf"GET /pay/<key>.*\n.* wait +{rare}", stage.said["profctl slow web"])
    assert re.search(r"SHARE +TOTAL", stage.output("--open"))


@covers("profd-requests.7")
def test_requests(stage, examples, public, scratch):
    shop = Shop(public / "targets", scratch, "flask", "sync", "old")
    try:
        shop.visit(["GET /report -"])
        stage.profd.profd("attach", shop.pid, "--name", "web")
        shop.visit([*["GET /orders/1 order"] * 150, "GET /pay/slow -", "GET /report -"])
        follow(stage, examples)
    finally:
        shop.kill()

    assert "GET /orders/<key>" in stage.output("--by endpoint")
    assert "view_order" in stage.output("tree")
    assert "GET /pay/<key>" in stage.output("slow")


@covers("profd-recipes.7", "A SLOW EVENT LOOP")
def test_a_slow_event_loop(stage, examples):
    stage.open_store()
    stage.profd.profd("attach", stage.target.pid, "--name", "web")
    stage.await_line("BLOCK", "loop_block_s")
    stage.await_line("AWAIT", "await_s")
    follow(stage, examples)

    assert stage.line("AWAIT") in stage.output("await_s")
    assert re.search(rf"{stage.line('BLOCK')}.*BLOCKS", stage.output("loop_block_s"))


@covers("profd-recipes.7", "A LEAK")
def test_a_leak(stage, examples):
    stage.open_store()
    stage.actions["--heap"] = stage.await_leak
    follow(stage, examples)

    for command in ("leaks", "growth", "peak"):
        assert stage.line("LEAK") in stage.output(command)
    assert "Session" in stage.output("census")
    assert "kept by __main__.SESSIONS" in stage.output("leaks")
    for command in ("--sort change", "--type Session"):
        assert re.search(r"TYPE\n.* __main__.SESSIONS ", stage.output(command))


@covers("profd-recipes.7", "A HANG")
def test_a_hang(stage, examples):
    hang(stage)
    follow(stage, examples)

    assert stage.line("DEADLOCK") in stage.output("dump") and "both_hold_one" in stage.output(
        "dump"
    )
    assert stage.line("AWAIT") in stage.output("tasks")
    assert not stage.profd.answers()


@covers("profd-recipes.7", "WHY DID THE WORKER DIE")
def test_why_the_worker_died(stage, examples, public):
    def outlast_timeout():
        with socket.create_connection(("127.0.0.1", server.port)) as link:
            link.sendall(b"GET /sleep/1 HTTP/1.0\r\n\r\n")
            wait_until(lambda: stage.ask("exits")["rows"], "the timeout", interval=0.5)

    server = Gunicorn(public / "targets", "--timeout=2", app="stuck_app")
    try:
        server.expect("ready")
        stage.show(server)
        stage.actions["profd attach"] = outlast_timeout
        follow(stage, examples)
    finally:
        server.kill()

    said = stage.output("profctl exits")
    assert "hit gunicorn's timeout" in said and re.search(r"serving +GET /sleep/<key>", said)
    assert re.search(rf"was here at that moment.*\n.*{stage.line('SLEEP')}", said)


@covers("profd-recipes.7", "LAST NIGHT'S SPIKE")
def test_last_nights_spike(stage, examples):
    stage.open_store()
    stage.record()
    stage.target.ask("regress")
    stage.await_line("REGRESSION", "cpu_s")
    follow(stage, examples)

    assert re.search(r"^03:12 ", stage.output("timeline"), re.M)
    assert stage.line("REGRESSION") in stage.output("report")
    assert "audit" in (stage.folder / "spike.html").read_text()


@covers("profd-recipes.7", "A DEPLOY REGRESSION")
def test_a_deploy_regression(stage, examples):
    def is_plain():
        rows = stage.ask("diff web --mark deploy --by line")["rows"]
        return any(r["function"] == "audit" and r["after"] > 1.5 * r["noise"] for r in rows)

    def deploy():
        stage.target.ask("regress")
        stage.let_pass(3)
        wait_until(is_plain, "the regression", interval=1)
        stage.profd.profd("detach", "web")

    stage.open_store()
    stage.profd.profd("attach", stage.target.pid, "--name", "web")
    stage.let_pass(4)
    stage.actions["profctl mark"] = deploy
    stage.statuses["--fail-above"] = 3
    follow(stage, examples)

    assert stage.line("REGRESSION") in stage.output("--by line")
    assert "audit" in stage.output("--fail-above")


@covers("profd-containers.7")
def test_a_container_by_name(stage, examples, scratch, public):
    name = stage.stand_ins["api"] = unique("api")
    with closing(Podman(scratch, public)) as podman:
        podman.start(name)
        follow(stage, examples)

    assert name in stage.output("profctl ps") and "busy.py" in stage.output("profctl report")


@covers("profd-recipes.7", "A CONTAINER")
def test_a_container(stage, examples):
    seccomp = stage.folder / "filter"
    seccomp.write_bytes(struct.pack("HBBI", 0x06, 0, 0, 0x7FFF0000))  # return SECCOMP_RET_ALLOW
    with open(seccomp) as rules:
        wrapper = [
            tool("bwrap"),
            "--ro-bind",
            "/",
            "/",
            "--unshare-pid",
            "--seccomp",
            rules.fileno(),
        ]
        stage.open_store(wrapper=wrapper, pass_fds=[rules.fileno()])
    pid = process.descendants(stage.target.pid)[-1]
    stage.show(stage.target, pid)
    stage.actions["profd attach"] = stage.await_leak
    follow(stage, examples)

    assert re.search(rf"^ *{pid} ", stage.output("profctl ps"), re.M)
    assert "SESSIONS.append" in stage.output("annotate")
    assert stage.line("LEAK") in stage.output("touched")
    assert "SESSIONS" in stage.output("profctl holders")
    assert stage.line("LEAK") in stage.output("profctl leaks")


@covers("profd.8", "DESCRIPTION")
def test_attaching(stage, examples):
    stage.open_store()
    stage.actions["profd attach"] = lambda: stage.await_line("HOT", "cpu_s")
    follow(stage, examples)

    assert stage.line("HOT") in stage.output("top")
    assert stage.profd.recordings()[0]["state"] == "ended"


@covers("profd.8", "WITHOUT ROOT")
def test_a_daemon_without_root(alice, examples):  # noqa: F811
    alice.env["PATH"] = f"{alice.installation.bin}:/usr/bin"
    (alice.home / "job.py").write_text(BURN)
    said = [alice.run("sh", "-c", example.text).stdout for example in examples]

    assert "while time.process_time()" in said[-1]


@covers("profd-memory.7", "SAMPLING THE HEAP", "LEAKS", "HOLDERS", "CENSUS")
def test_the_heap_and_a_census(stage, examples):
    stage.open_store()
    stage.shell(f"profctl census {stage.target.pid}; profctl holders {stage.target.pid}")
    stage.actions["--heap"] = stage.await_leak
    follow(stage, examples)

    assert stage.line("LEAK") in stage.output("leaks")
    counted = r"\d+ objects take \S+; \S+ is allocated   read in .*, no pause$"
    assert_sample_has(stage, examples, "census", counted, r"since the census .* before")
    assert_sample_has(stage, examples, "holders", r"unseen, \S+ garbage", r"since the look")


def unshare_a_table(stage):
    stage.show(stage.spawn("residents"))
    stage.target.ask("preload 200000")
    stage.target.ask("fork")
    stage.profd.profd("attach", stage.target.pid)
    stage.target.ask("workers read")


@covers("profd-memory.7", "WHY MEMORY IS LARGER")
def test_why_memory_is_larger(stage, examples):
    unshare_a_table(stage)
    follow(stage, examples)

    patterns = (r"^PSS \d+M   RSS \d+M", r"unshared since the fork$", r"^Most of it, .* copies of")
    assert_sample_has(stage, examples, "memory", *patterns)
    assert stage.line("READ") in stage.output("memory")


@covers("profd-recipes.7", "MEMORY WITHOUT A LEAK")
def test_memory_without_a_leak(stage, examples):
    stage.show(stage.spawn("residents"))
    stage.target.ask("fragment 2000000")
    follow(stage, examples)

    assert "pymalloc cannot give back" in stage.output("memory")


@covers("profd-memory.7", "TRACEMALLOC DUMPS")
def test_tracemalloc_dumps(stage, examples):
    (stage.folder / "dumps").mkdir()
    (stage.folder / "job.py").write_text(
        "import tracemalloc; tracemalloc.start(5); kept = []\n"
        "for slot in range(5):\n"
        "    kept.append(bytes(1 << 20))\n"
        "    tracemalloc.take_snapshot().dump(f'dumps/{slot}.profile')\n"
    )
    stage.shell("python job.py")
    follow(stage, examples)

    assert "job.py:3" in stage.output("report") and "job.py:3" in stage.output("growth")


@covers("profd-waits.7")
def test_waits(stage, examples):
    hang(stage)
    follow(stage, examples)

    assert_sample_has(
        stage,
        examples,
        "dump",
        r"^CPython [\d.]+, \d+ threads, GIL ",
        r"^Deadlock \(recorded\)$",
        r'^  \d+ ".*" waits for RLock 0x\w+, held by \d+ ".*" \(recorded\)$',
    )
    assert_sample_has(stage, examples, "tasks", r"\d+ tasks  await Queue.get", "awaits gather")


@covers("profd-gpu.7")
def test_a_gpu(stage, examples, scratch):
    host = Host(scratch, stage.profd, stage.spawn)
    stage.show(host.start_job())
    host.wait_for("gpu_s")
    stage.target.ask("block 2")
    host.wait_for("gpu_s", 1)
    follow(stage, examples)

    assert stage.line("BLOCK") in stage.output("top")


@covers("profd-python.3")
def test_the_module(stage, examples):
    def check_program(stage, example):
        work = "import time\ndef train(): time.sleep(0.3)\nsave_checkpoint = train\n"
        stay = "import os\nwhile os.system('profctl history | grep -q epoch'): train()\n"
        (stage.folder / "job.py").write_text(f"{work}train()\n{example.text}{stay}")
        stage.profd.profd(
            "run", "--", SYSTEM, "job.py", env={"PYTHONPATH": str(ROOT / "packaging")}
        )

    follow(stage, examples, {"import profd": check_program})

    report = stage.ask("report")
    assert [each["name"] for each in report["windows"] + report["marks"]] == [
        "step-7",
        "epoch done",
    ]


@covers("profd-protocol.7")
def test_the_protocol(stage, examples):
    def first_answer(request):
        with socket.socket(socket.AF_UNIX) as link:
            link.settimeout(process.PATIENCE_S)
            link.connect(str(stage.profd.socket))
            link.sendall(request.encode() + b"\0")
            with link.makefile("rb") as stream:
                return json.loads(b"".join(iter(lambda: stream.read(1).strip(b"\0"), b"")))

    def assert_fits(shown, answer):
        shown = json.loads(shown.replace("{...}", "{}"))
        assert shown.keys() == answer.keys() and shown.get("error") == answer.get("error")
        assert shown["parameters"].keys() <= answer["parameters"].keys()

    def check_exchange(stage, example):
        request, reply, error = example.text.splitlines()
        assert_fits(reply, first_answer(request.replace('"web"', '"web", "after": 1000000')))
        assert_fits(error, first_answer(request.replace('"web"', '"other"')))

    def check_chunk(stage, example):
        assert_fits(example.text, first_answer('{"method": "io.profd.Fetch"}'))

    tool("socat")
    stage.open_store()
    stage.record()
    follow(stage, examples, {'{"method"': check_exchange, '{"continues"': check_chunk})

    assert '"web"' in stage.output("io.profd.List")


@covers("profd-fleet.7")
def test_a_fleet(stage, examples, scratch, serve):  # noqa: F811
    def check_pusher(stage, example):
        """It never ends, and waits for the minute to, so another one sends what there is."""
        command = ["bash", "-c", f"exec {stage.fill_in(example.text)}"]
        with subprocess.Popen(command, env=stage.profd.env, stderr=subprocess.PIPE) as pusher:
            try:
                assert re.search(b"sent|up to date", pusher.stderr.readline())
            finally:
                pusher.kill()
        stage.profd.profctl("push", "--once", "--to", node.url)

    def check_query(stage, example):
        ((host, seconds),) = node.rows(example.text)
        assert host == os.uname().nodename and seconds > 0

    def check_prometheus(stage, example):
        (stage.folder / "prometheus.yml").write_text(example.text)
        stage.profd.run([tool("promtool"), "check", "config", "--syntax-only", "prometheus.yml"])

    tool(str(clickhouse.SERVER))
    stage.open_store()
    stage.record("--heap", "--label", "env=prod")
    canary = stage.spawn("busy")
    stage.profd.profd("attach", canary.pid, "--label", "service=web", "--label", "track=canary")
    canary.burn(0.3)
    canary.finish()
    server = serve(env={"PROFD_SERVE_TOKEN": "secret"})
    with clickhouse.Cluster(scratch, shards=1) as cluster:
        (node,) = cluster.nodes
        stage.env.update(URL=node.url, TOKEN="secret")
        stage.stand_ins["http://db:8123"] = node.url
        stage.stand_ins["localhost:7763"] = f"127.0.0.1:{server.port}"
        others = {"SELECT": check_query, "scrape_configs": check_prometheus}
        follow(stage, examples, {"profctl push --to": check_pusher, **others})

    assert os.uname().nodename in stage.output("--by host")
    assert "service=web" in stage.output("label:service")
    assert "Type: cpu" in stage.output("go tool pprof")


UNCLAIMED = [e for e in EXAMPLES if (e.page, e.section) not in claimed and is_run(e)]


@pytest.mark.parametrize("page", sorted({example.page for example in UNCLAIMED}))
def test_the_other_examples_run_on_a_recording(stage, page):
    examples = [example for example in UNCLAIMED if example.page == page]
    if any(example.is_command for example in examples):
        stage.open_store()
        stage.record("--heap", "--timeline")
    follow(stage, examples)


def test_what_is_not_run_here_is_still_in_a_page_and_run_elsewhere():
    assert {*ELSEWHERE, *UNTESTED} <= {example.name for example in EXAMPLES}
    assert [path for path in ELSEWHERE.values() if not (ROOT / path).exists()] == []


@pytest.mark.parametrize(
    "command",
    [
        "sudo profd attach 1234",
        "profctl dump --pid 1234",
        "sudo profd attach --unit web",
        "profctl push --to http://db.invalid:8123",
        "profctl export -o /etc/web.html",
        "sudo apt install profd",
    ],
)
def test_an_example_that_would_reach_beyond_the_test_is_refused(command):
    with pytest.raises(AssertionError):
        check_harmless(command, ["8597"])
