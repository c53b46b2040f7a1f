"""The chart, a sidecar and `kubectl debug` on a real node. Start this with tests/kubernetes/run."""

import json
import os
import re
import subprocess
import urllib.error
import urllib.request

import pytest
import yaml

from kubernetes import cluster
from kubernetes.cluster import SHOP, get, install_chart, kubectl, run, soon, start_shop
from support import clickhouse, marked_line, process, tool
from support.paths import ROOT

IMAGE = (
    "localhost/profd:"
    + yaml.safe_load((ROOT / "packaging/chart/Chart.yaml").read_text())["appVersion"]
)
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


def test_the_daemon_has_all_it_needs_and_sees_a_pods_limit():
    profd = install_chart({"rules": {"shop": {"command": "/app/shop.py", "heap": True}}})
    start_shop("shop")
    assert not re.search(
        "(?m)^(warn|FAIL)", inside(profd, "profd", "profd", "doctor", shop_pid()).stdout
    )
    memory = json.loads(inside(profd, "profd", "profctl", "memory", shop_pid(), "--json").stdout)
    assert memory["cgroup"]["limit_bytes"] == 500 << 20
    assert "RECEIPTS" in inside(profd, "profd", "profctl", "holders", shop_pid()).stdout


def test_serve_and_push_once_they_have_credentials(tmp_path):
    def scrape(token):
        address = get("pod", profd, "-n", "profd")["status"]["podIP"]
        headers = {"Authorization": f"Bearer {token}"}
        request = urllib.request.Request(f"http://{address}:7763/metrics", headers=headers)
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
                values = {"rules": {"shop": {"command": "/app/shop.py"}}}
                values["serve"] = {"secret": "scraper"}
                values["push"] = {"url": url, "secret": "fleet", "args": ["--every", "2s"]}
                profd = install_chart(values)
                start_shop("shop")
                await_samples(profd, "profd")

                assert re.search(r'profd_samples_total\{.*recording="shop', scrape("sesame"))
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
    [(0, ONLY_PTRACE), (1000, {"runAsUser": 1000, "capabilities": {"drop": ["ALL"]}})],
    ids=["SYS_PTRACE", "the same user"],
)
def test_a_sidecar(user, security):
    if user and process.yama_scope():
        pytest.skip("Yama keeps a user from their own processes")
    folders = {"socket": "/run/profd", "history": "/var/lib/profd"}
    sidecar = {"name": "profd", "image": IMAGE}
    sidecar["env"] = [{"name": "PROFD_CONFIG", "value": "/etc/profd/pod.conf"}]
    sidecar["securityContext"] = {**security, "readOnlyRootFilesystem": True}
    sidecar["volumeMounts"] = [{"name": name, "mountPath": path} for name, path in folders.items()]
    volumes = [{"name": name, "emptyDir": {}} for name in folders]
    more = {"shareProcessNamespace": True, "containers": [sidecar], "volumes": volumes}
    start_shop("shop", user, more=more)
    await_samples("shop", "profd")

    assert_hot_line(inside("shop", "profd", "profctl", "report", "--json").stdout)
    assert "NAMES.index(item)" in inside("shop", "profd", "profctl", "report").stdout
    assert "perf events are refused" in inside("shop", "profd", "profctl", "status").stdout
    assert "PERFMON" in inside("shop", "profd", "profd", "doctor").stdout
    assert cluster.restarts("shop") == 0


@pytest.mark.parametrize(
    ("user", "security"),
    [(0, ONLY_PTRACE), (1000, {"runAsUser": 0})],
    ids=["SYS_PTRACE", "SYS_PTRACE and the runtime's own"],
)
def test_kubectl_debug(tmp_path, user, security):
    (tmp_path / "custom.json").write_text(json.dumps({"securityContext": security}))
    debug = ["debug", "shop", "--image", IMAGE, "--target", "app", "--profile", "general"]
    debug += ["--custom", tmp_path / "custom.json"]
    start_shop("shop", user)
    kubectl(*debug, "--container", "dump", "--", "profctl", "dump", 1)
    soon(lambda: "main (shop.py:" in kubectl("logs", "shop", "dump", check=False).stdout, "a dump")

    kubectl(*debug, "--container", "profd")
    soon(lambda: inside("shop", "profd", "profctl", "status", check=False).returncode == 0, "profd")
    said = inside("shop", "profd", "profd", "attach", 1, "--heap").stderr
    assert "perf events are refused" in said and "the heap of 1 is not sampled" in said
    await_samples("shop", "profd")
    assert_hot_line(inside("shop", "profd", "profctl", "report", "--json").stdout)
    assert "RECEIPTS" in inside("shop", "profd", "profctl", "holders", 1).stdout

    inside("shop", "profd", "profd", "stop", check=False)
    soon(lambda: run("pgrep", "--exact", "profd", check=False).returncode, "profd to end")
    assert process.children(shop_pid()) == [] and cluster.restarts("shop") == 0
