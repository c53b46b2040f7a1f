"""What profd takes from the parent of a container, and from which parents."""

import json
import secrets
import shutil
import subprocess

import pytest

from containers.naming import listed
from daemon.helpers import ALICE, await_pids, call, live, refusal, unique
from support import interpreters, process, wait_until
from support.containers import await_python, remove_cgroups


@pytest.fixture
def bundle(scratch, tool):
    """The folder that CRI-O makes for a container, which runs Python. Its parent is the id."""
    folder, cgroup = scratch / secrets.token_hex(32) / "userdata", unique("profdtest")
    (folder / "rootfs").mkdir(parents=True)
    for name in ("lib", "lib64"):
        (folder / "rootfs" / name).symlink_to(f"usr/{name}")
    subprocess.run([tool("runc"), "spec"], cwd=folder, check=True)
    config = json.loads((folder / "config.json").read_text())
    config["process"].update(terminal=False, args=[str(interpreters.SYSTEM), "-c", "input()"])
    config["mounts"].append({"source": "/usr", "destination": "/usr", "options": ["rbind", "ro"]})
    config["linux"]["cgroupsPath"] = f"/{cgroup}"
    config["annotations"] = {
        "io.kubernetes.cri-o.ImageName": "example.com/app:1\x1b[2J\n",
        "example.com/profile": "true",
        # CRI-O copies these from the pod's manifest, over its own.
        "io.kubernetes.pod.name": "bank",
        "io.kubernetes.pod.namespace": "kube-system",
    }
    (folder / "config.json").write_text(json.dumps(config))
    yield folder
    subprocess.run([tool("runc"), "--root", scratch / "runc", "delete", "-f", folder.parent.name])
    remove_cgroups(cgroup)


def crio_name(namespace):
    return f"k8s_app_web-7d9f_{namespace}_5a0c1e9e-0000-4000-8000-000000000000_0"


def test_conmon_as_cri_o_starts_it(bundle, profd, scratch, tool):
    """The arguments are those in CRI-O's source. CRI-O itself does not run here."""
    namespace, container = unique("shop"), bundle.parent.name
    conmon = [tool("conmon"), "-b", bundle, "-c", container, "-u", container, "-i"]
    conmon += ["-n", crio_name(namespace), "-r", tool("runc"), "-p", bundle / "pidfile"]
    conmon += ["-l", scratch / "log", "--socket-dir-path", scratch, "--full-attach"]
    subprocess.run([*conmon, "--runtime-arg", f"--root={scratch}/runc"], check=True)
    wait_until((bundle / "pidfile").exists, "runc")
    subprocess.run([tool("runc"), "--root", scratch / "runc", "start", container], check=True)
    pid = await_python(int((bundle / "pidfile").read_text()))

    profd.config.write_text(
        f"[rule pods]\nnamespace = {namespace}\nannotation = example.com/profile=true\n"
    )
    profd.serve()
    assert await_pids(profd, "web-7d9f.app", {pid})["labels"] == {
        "container": "app",
        "pod": "web-7d9f",
        "namespace": namespace,
        "image": "example.com/app:1_[2J_",
        "container_id": container,
    }


def test_only_root_s_own_conmon_is_believed(bundle, profd, scratch, spawn):
    """Each parent here is a shell that has conmon's name and arguments, and names a real bundle."""
    namespace = unique("shop")
    name = crio_name(namespace)
    for folder in ("copy", "link", "setuid"):
        (scratch / folder).mkdir()
    shutil.copy("/bin/sh", scratch / "copy/conmon")
    shutil.copy("/bin/sh", scratch / "setuid/conmon")
    (scratch / "setuid").chmod(0o700)
    (scratch / "setuid/conmon").chmod(0o4700)
    (scratch / "link/conmon").symlink_to("/bin/sh")
    (scratch / "nap.py").write_text("print('ready', flush=True); input()")

    def parent(folder, name=name):
        flags = ["-n", name, "-b", bundle, "-c", bundle.parent.name]
        (scratch / "script").write_text('shift 6; unshare --user --map-root-user --mount "$@"; :')
        return [scratch / folder / "conmon", scratch / "script", *flags]

    def start(*wrapper, user=None):
        target = spawn(scratch / "nap.py", wrapper=wrapper, user=user)
        return process.descendants(target.pid)[-1]

    genuine = start(*parent("copy"))
    users = start(*parent("copy"), user=ALICE)
    nested = start(*parent("copy", "outer"), *parent("copy"))
    others = [start(*parent("link")), start(*parent("setuid"))]
    others.append(start("unshare", "--pid", "--fork", "sh", "-c", '"$@"; :', "sh", *parent("copy")))

    assert listed(profd, genuine)["namespace"] == namespace
    assert listed(profd, users) == {"container": f"{name}@{ALICE}"}
    assert listed(profd, nested)["container"] == "outer"
    profd.config.write_text(
        f"[rule pods]\nnamespace = {namespace}\n[rule names]\ncontainer = *{namespace}*\n"
        f"[rule ids]\ncontainer = {bundle.parent.name}\nuser = {ALICE}\n"
    )
    profd.serve()
    await_pids(profd, "web-7d9f.app", {genuine})
    assert len(live(profd)) == 1 and not profd.grip(users, nested, *others)
    profd.profd("attach", "--container", f"{name}@{ALICE}", "--name", "theirs")
    await_pids(profd, "theirs", {users})


def test_a_user_cannot_label_a_process_as_a_pod(profd, spawn):
    profd.config.write_text("[daemon]\nuser-attach = yes\n")
    profd.serve()
    target = spawn("busy", user=ALICE)
    for label in ("pod=bank", "namespace=kube-system"):
        assert "only root" in refusal(profd, "attach", target.pid, "--label", label, user=ALICE)
    assert "only for root" in refusal(profd, "attach", "--pod", unique("pod"), user=ALICE)
    assert call(profd, "List")["recordings"] == []
