"""kubectl, helm and ctr on the node that tests/kubernetes/node has brought up."""

import json
import re
import shutil
import subprocess
from pathlib import Path

from support import wait_until
from support.interpreters import SYSTEM
from support.paths import ROOT

NODE_ADDRESS = "10.77.0.1"
SHOP_IMAGE = "localhost/shop:1"
SHOP = ROOT / "packaging/demo.py"
PATIENCE_S = 120


def run(*words, check=True, input=""):
    words = [str(word) for word in words]
    done = subprocess.run(words, input=input, capture_output=True, text=True, timeout=PATIENCE_S)
    print("$", *words, f"\n{done.stdout[:3000]}{done.stderr}")
    assert done.returncode == 0 or not check, done.stderr
    return done


def kubectl(*words, **options):
    return run("kubectl", *words, **options)


def get(*words):
    return json.loads(subprocess.check_output(["kubectl", "get", "--output", "json", *words]))


def soon(condition, what):
    return wait_until(condition, what, PATIENCE_S, interval=1)


def import_shop(folder):
    """An image with Debian's Python and the demo, which is at no such path on the node."""
    root = folder / "root"
    (library,) = Path("/usr/lib").glob(Path(SYSTEM).resolve().name)
    unused = shutil.ignore_patterns("test", "config-*")
    shutil.copytree(library, f"{root}{library}", ignore=unused, ignore_dangling_symlinks=True)
    files = {path: path for path in re.findall(r"/lib\S+", run("ldd", SYSTEM).stdout)}
    for inside, path in {**files, "/usr/bin/python3": SYSTEM, "/app/shop.py": SHOP}.items():
        run("install", "-D", path, f"{root}{inside}")
    config = json.dumps({"Cmd": ["python3", "/app/shop.py"], "Env": ["PATH=/usr/bin"]})
    architecture = run("dpkg", "--print-architecture").stdout.strip()
    run(ROOT / "packaging/image/pack", root, SHOP_IMAGE, architecture, config, folder / "shop.tar")
    run("ctr", "images", "import", folder / "shop.tar")


def start_shop(name, user=1000, namespace="default", annotations=None, more=None):
    """A pod as locked down as Kubernetes advises. `more` adds to its specification."""
    security = {
        "runAsUser": user,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }
    app = {"name": "app", "image": SHOP_IMAGE}
    app["securityContext"] = {**security, "allowPrivilegeEscalation": False}
    app["resources"] = {"limits": {"cpu": "300m", "memory": "500Mi"}}
    spec = {"securityContext": {"seccompProfile": {"type": "RuntimeDefault"}}, **(more or {})}
    spec["containers"] = [app, *spec.get("containers", [])]
    spec["terminationGracePeriodSeconds"] = 1
    metadata = {"name": name, "namespace": namespace, "annotations": annotations or {}}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    kubectl("create", "--filename", "-", input=json.dumps(pod))
    await_ready(name, namespace)


def await_ready(name, namespace="default"):
    kubectl(
        "wait", "-n", namespace, "--for=condition=Ready", f"--timeout={PATIENCE_S}s", "pod", name
    )


def restarts(name, namespace="default"):
    statuses = get("pod", name, "-n", namespace)["status"]["containerStatuses"]
    return sum(status["restartCount"] for status in statuses)


def install_chart(values):
    """Installs or upgrades it, and returns the name of the node's pod."""
    command = ["helm", "upgrade", "--install", "profd", ROOT / "packaging/chart", "--values", "-"]
    run(*command, "--namespace", "profd", input=json.dumps(values))
    kubectl("rollout", "status", "-n", "profd", "daemonset/profd")
    (pod,) = get("pods", "-n", "profd")["items"]
    return pod["metadata"]["name"]
