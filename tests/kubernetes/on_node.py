"""The chart, a sidecar and `kubectl debug` on a real node. Start this with tests/kubernetes/run."""

import json
import os
import re
import subprocess
import urllib.error
import urllib.request

import pytest
import yaml
from manual.pages import examples_of

from kubernetes import cluster
from kubernetes.cluster import SHOP, get, install_chart, kubectl, run, soon, start_shop
from support import clickhouse, marked_line, process, tool
from support.paths import ROOT

VERSION = yaml.safe_load((ROOT / "packaging/chart/Chart.yaml").read_text())["appVersion"]
IMAGE = f"localhost/profd:{VERSION}"
SLOW, GROWS = marked_line(SHOP, "slow"), marked_line(SHOP, "grows")
ONLY_PTRACE = {"runAsUser": 0, "capabilities": {"drop": ["ALL"], "add": ["SYS_PTRACE"]}}


@pytest.fixture(scope="module", autouse=True)
def images(tmp_path_factory):
    # These tests delete pods, which must never be those of somebody's own cluster.
    assert os.uname().nodename == "node" and "PROFD_IMAGE" in os.environ, __doc__
    run("ctr", "images", "import", os.environ["PROFD_IMAGE"])
    cluster.import_shop(tmp_path_factory.mktemp("shop"))
    for namespace in ("profd", "prod"):
        kubectl("create", "namespace", namespace)


@pytest.fixture(autouse=True)
def empty_node():
    yield
    for pod in get("pods", "-n", "profd")["items"]:
        kubectl("logs", "-n", "profd", "--all-containers", pod["metadata"]["name"], check=False)
    run("helm", "uninstall", "--namespace", "profd", "--ignore-not-found", "profd")
    kubectl("delete", "pods", "--all", "--all-namespaces")
    run("rm", "-rf", "/var/lib/profd")


def inside(pod, container, *words, **options):
    namespace = "profd" if pod.startswith("profd-") else "default"
    return kubectl("exec", "-n", namespace, pod, "-c", container, "--", *words, **options)


def example(start):
    """The block of profd-kubernetes(7) that starts so."""
    (text,) = [e.text for e in examples_of("profd-kubernetes.7") if e.text.startswith(start)]
    return text


def recorded(profd):
    status = json.loads(inside(profd, "profd", "profctl", "status", "--json").stdout)
    return {each["name"] for each in status["recordings"]}


def await_samples(pod, container):
    def has_enough():
        said = inside(pod, container, "profctl", "status", "--json", check=False).stdout
        return said and any(
            each["samples"]["taken"] > 60 for each in json.loads(said)["recordings"]
        )

    soon(has_enough, "samples")


def assert_hot_line(report):
    top = json.loads(report)["rows"][0]
    assert (top["file"], top["line"]) == ("/app/shop.py", SLOW)


def shop_pid():
    (pid,) = run("pgrep", "--full", "^python3 /app/shop.py").stdout.split()
    return int(pid)


def test_a_deleted_pods_hot_line_leak_and_source_by_its_name(tmp_path):
    def has_leak():
        said = kubectl("profd", "leaks", "prod/shop", check=False).stdout
        return f"shop.py:{GROWS}" in said

    install_chart({})
    annotations = yaml.safe_load(example("metadata:"))["metadata"]["annotations"]
    start_shop("shop", namespace="prod", annotations=annotations)
    start_shop("till", namespace="prod")
    soon(has_leak, "the leak to show")
    assert cluster.restarts("shop", "prod") == 0
    kubectl("delete", "pod", "-n", "prod", "shop")
    # The history is the node's, so it also outlasts the pod that recorded it.
    profd = install_chart(yaml.safe_load(example("rules:")))

    assert not os.path.exists("/app/shop.py")
    assert_hot_line(kubectl("profd", "report", "prod/shop", "--json").stdout)
    source = SHOP.read_text().splitlines()
    assert source[SLOW - 1].strip() in kubectl("profd", "report", "prod/shop").stdout
    leaks = kubectl("profd", "leaks", "prod/shop").stdout
    assert f"shop.py:{GROWS}" in leaks and source[GROWS - 1].strip() in leaks
    assert source[0] in kubectl("profd", "annotate", "prod/shop", "shop.py").stdout
    assert recorded(profd) == {"shop.app"}
    assert "no node" in kubectl("profd", "report", "shop", check=False).stderr

    run("bash", "-ec", f"cd {tmp_path}\n{example('kubectl profd report')}")
    assert "NAMES.index" in (tmp_path / "shop.html").read_text()
    start_shop("shop-2", namespace="prod")
    soon(lambda: recorded(profd) == {"shop.app", "till", "shop-2.app"}, "the rule")


def test_the_daemon_has_all_it_needs_and_sees_a_pods_limit(tmp_path):
    profd = install_chart({})
    start_shop("shop", annotations={"profd/record": "cpu"})
    await_samples(profd, "profd")
    doctor = inside(profd, "profd", "profd", "doctor", shop_pid()).stdout
    assert not re.search("(?m)^(warn|FAIL)", doctor)
    assert re.search(r"trigger +kernel", kubectl("profd", "status", "shop").stdout)
    memory = json.loads(kubectl("profd", "memory", "shop", "--json").stdout)
    assert memory["cgroup"]["limit_bytes"] == 500 << 20
    assert "RECEIPTS" in kubectl("profd", "holders", "shop").stdout

    tmux = [tool("tmux"), "-u", "-S", tmp_path / "tmux"]
    run(*tmux, "new-session", "-d", "-x", 120, "-y", 20, "kubectl profd top shop")
    soon(lambda: "NAMES.index" in run(*tmux, "capture-pane", "-p").stdout, "top to draw")
    run(*tmux, "send-keys", "q")
    soon(lambda: run(*tmux, "has-session", check=False).returncode, "top to end")

    def recording():
        (only,) = json.loads(kubectl("profd", "status", "shop", "--json").stdout)["recordings"]
        return only

    assert install_chart({"settings": {"max-size": "100M"}}) != profd
    before = recording()
    soon(lambda: recording()["samples"]["taken"] > before["samples"]["taken"], "more samples")
    assert (recording()["id"], cluster.restarts("shop")) == (1, 0)


def test_a_mistake_in_a_rule_is_named_where_kubectl_shows_it():
    def last_words():
        statuses = [
            pod["status"].get("containerStatuses") for pod in get("pods", "-n", "profd")["items"]
        ]
        return re.search(r"profd\.conf.*rate", json.dumps(statuses))

    run(
        "helm",
        "install",
        "profd",
        ROOT / "packaging/chart",
        "-n",
        "profd",
        "--set",
        "rules.a.rate=x",
    )
    soon(last_words, "the daemon's complaint")


def test_serve_and_push_once_they_have_credentials(tmp_path):
    def scrape(token, path="metrics"):
        address = get("pod", profd, "-n", "profd")["status"]["podIP"]
        headers = {"Authorization": f"Bearer {token}"}
        request = urllib.request.Request(f"http://{address}:7763/{path}", headers=headers)
        return clickhouse.DIRECT.open(request).read().decode()

    secret = ["create", "secret", "generic", "-n", "profd"]
    kubectl(*secret, "scraper", "--from-literal=token=sesame")
    kubectl(*secret, "fleet", f"--from-literal=credentials=pusher:{clickhouse.PASSWORD}")
    with clickhouse.Cluster(tmp_path, shards=1) as fleet:
        (server,) = fleet.nodes
        url = f"http://{cluster.NODE_ADDRESS}:8123"
        listen = f"TCP-LISTEN:8123,bind={cluster.NODE_ADDRESS},fork"
        with subprocess.Popen([tool("socat"), listen, f"TCP:127.0.0.1:{server.http}"]) as relay:
            try:
                once = ["run", "--attach", "--rm", "--restart=Never", "--quiet", "--image", IMAGE]
                kubectl(*once, "init", "--", "profctl", "push", "--init", "--to", url)
                values = {
                    "rules": {"all": {"namespace": "default"}},
                    "serve": {"secret": "scraper"},
                }
                values["push"] = {"url": url, "secret": "fleet", "args": ["--every", "2s"]}
                profd = install_chart(values)
                start_shop("shop")
                await_samples(profd, "profd")

                assert re.search(r'profd_samples_total\{.*pod="shop"', scrape("sesame"))
                page = scrape("sesame", "?recording=shop.app")
                assert "shop.py" in page and "NAMES.index" not in page
                with pytest.raises(urllib.error.HTTPError, match="401"):
                    scrape("guess")
                hosts = "SELECT DISTINCT host FROM profd.slices"
                assert soon(lambda: server.rows(hosts), "a minute to be pushed") == [["node"]]
                report = kubectl(*once, "ask", "--", "profctl", "report", "--json", "--fleet", url)
                assert_hot_line(report.stdout[: report.stdout.rindex("}") + 1])
            finally:
                relay.kill()


@pytest.mark.parametrize(
    ("user", "security"),
    [
        (1000, None),
        (0, ONLY_PTRACE),
        (1000, {"runAsUser": 1000, "capabilities": {"drop": ["ALL"]}}),
    ],
    ids=["as in the manual", "SYS_PTRACE and nothing else", "the same user"],
)
def test_a_sidecar(user, security):
    if security and user and process.yama_scope():
        pytest.skip("Yama keeps a user from their own processes")
    more = yaml.safe_load(example("shareProcessNamespace:"))
    if security:
        (sidecar,) = more["containers"]
        folders = {"socket": "/run/profd", "history": "/var/lib/profd"}
        sidecar["securityContext"] = {**security, "readOnlyRootFilesystem": True}
        sidecar["volumeMounts"] = [{"name": name, "mountPath": at} for name, at in folders.items()]
        more["volumes"] = [{"name": name, "emptyDir": {}} for name in folders]
    start_shop("shop", user, more=more)
    await_samples("shop", "profd")

    assert_hot_line(inside("shop", "profd", "profctl", "report", "--json").stdout)
    assert "NAMES.index(item)" in run("bash", "-ec", example("kubectl exec shop")).stdout
    assert "perf events are refused" in inside("shop", "profd", "profctl", "status").stdout
    assert "PERFMON" in inside("shop", "profd", "profd", "doctor").stdout
    assert cluster.restarts("shop") == 0


@pytest.mark.parametrize("user", [1000, 0], ids=["as in the manual", "SYS_PTRACE and nothing else"])
def test_kubectl_debug(tmp_path, user):
    debug, *questions, stop = example("kubectl debug").replace("\\\n", "").splitlines()
    if not user:
        profile = "packaging/image/debug.yaml"
        custom = {**yaml.safe_load((ROOT / profile).read_text()), "securityContext": ONLY_PTRACE}
        (tmp_path / "custom.json").write_text(json.dumps(custom))
        debug = debug.replace(profile, str(tmp_path / "custom.json"))
    start_shop("shop", user)
    run(*debug.replace("-c profd", "-c dump").split(), "--", "profctl", "dump", 1)
    soon(lambda: "main (shop.py:" in kubectl("logs", "shop", "dump", check=False).stdout, "a dump")

    run(*debug.split())
    await_samples("shop", "profd")
    assert_hot_line(inside("shop", "profd", "profctl", "report", "--json").stdout)
    report, holders = (run(*question.split()).stdout for question in questions)
    assert "NAMES.index(item)" in report and "RECEIPTS" in holders
    said = inside("shop", "profd", "profd", "attach", 1, "--heap").stderr
    assert "perf events are refused" in said and "the heap of 1 is not sampled" in said

    # The container may end, and take this command with it, before the command does.
    run(*stop.split(), check=False)
    soon(lambda: run("pgrep", "--exact", "profd", check=False).returncode, "profd to end")
    assert process.children(shop_pid()) == [] and cluster.restarts("shop") == 0
