"""containerd, Docker and rootless podman. Only tests/containers/run runs these."""

import json
import os
import signal
import time
from contextlib import closing

import pytest

from containers.daemons import Containerd, Docker
from containers.naming import found, listed, values_of
from daemon.helpers import await_pids, await_samples, call, live, refusal, unique
from daemon.test_systemd import UNITS, boot, install
from support import interpreters, process, wait_until
from support.containers import Podman, await_python, write_image

IMAGE = "example.com/shop/app:1"
# It ends by itself, and takes containerd and the container with it.
UNDER_SYSTEMD = """
set -ex
trap 'touch /shared/done' EXIT
cd /shared
printf 'version = 2\\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\\n' > containerd.toml
containerd --config containerd.toml --log-level warn &
until ctr images import --snapshotter native image.tar; do sleep 0.2; done
ctr run --detach --null-io --snapshotter native --cpu-shares 0 --cap-drop CAP_AUDIT_WRITE \\
    --mount type=bind,src=/usr,dst=/usr,options=rbind:ro example.com/shop/app:1 job \\
    /usr/bin/python3 -c 'while True: pass'
printf '[rule jobs]\\nimage = shop/app\\n' > /etc/profd/profd.conf
systemd-sysusers
systemctl start profd.service
until profctl report --json job > report.json && grep -q '<string>' report.json; do sleep 0.2; done
profd stop
touch passed
"""
NAP = (interpreters.SYSTEM, "-c", "import time; time.sleep(900)")


@pytest.fixture
def containerd(scratch, public):
    with closing(Containerd(scratch, public)) as runtime:
        yield runtime


@pytest.fixture
def docker(scratch, public):
    with closing(Docker(scratch, public)) as runtime:
        yield runtime


def test_a_rule_follows_annotated_pods_and_they_are_found_when_gone(containerd, profd):
    space = unique("shop")
    # A pod's own annotations and labels must not rename it.
    lies = {"io.kubernetes.cri.sandbox-name": "bank", "io.kubernetes.pod.name": "bank"}
    wishes = {"example.com/profile": "true", "bulk": "x" * 200_000, **lies}
    web = containerd.run_pod(space, "web-7d9f", wishes, lies)
    first, app = containerd.start(web, "app")
    _, sidecar = containerd.start(web, "sidecar", command=NAP)
    containerd.start(web, "proxy", command=("/usr/bin/sleep", "900"))
    shy = containerd.run_pod(space, "shy", {"example.com/profile": "false"})
    _, passed_over = containerd.start(shy, "app", command=NAP)
    names = {"container": "app", "pod": "web-7d9f", "namespace": space, "image": IMAGE}
    assert listed(profd, app) == {**names, "container_id": first}

    profd.config.write_text(
        f'[rule pods]\nnamespace = {space}\nannotation = example.com/profile="true"\n'
    )
    profd.serve()
    recording = await_pids(profd, "web-7d9f.app", {app})
    await_pids(profd, "web-7d9f.sidecar", {sidecar})
    assert recording["labels"] == {**names, "container_id": first}
    await_samples(profd, "web-7d9f.app")

    containerd.remove(first)
    second, app = containerd.start(web, "app")
    assert await_pids(profd, "web-7d9f.app", {app})["id"] == recording["id"]
    await_samples(profd, "web-7d9f.app")
    assert len(live(profd)) == 2 and not profd.grip(passed_over)

    containerd.remove_pod(web)
    profd.profd("detach", "--all")
    profd.profd("stop")
    profd.serve()
    assert found(profd, "--pod", f"{space}/web-7d9f", "--container", "app") == "web-7d9f.app"
    assert found(profd, "--container", first[:13]) == found(profd, "app") == "web-7d9f.app"
    assert values_of(profd, "container_id", "app") == {first, second}
    choice = profd.profctl("report", "web-7d9f", check=False)
    assert choice.returncode == 2 and "web-7d9f.sidecar" in choice.stderr


def test_a_pod_is_attached_as_a_whole_in_one_namespace(containerd, profd):
    name, spaces = unique("db-"), [unique("a"), unique("b")]
    pods = [containerd.run_pod(space, name) for space in spaces]
    pids = {containerd.start(pods[0], each, command=NAP)[1] for each in ("one", "two")}
    _, namesake = containerd.start(pods[1], "one", command=NAP)

    assert f"--pod {spaces[0]}/{name}" in refusal(profd, "attach", "--pod", name)
    profd.profd("attach", "--pod", f"{spaces[0]}/{name}")
    labels = await_pids(profd, name, pids)["labels"]
    assert labels == {"pod": name, "namespace": spaces[0], "image": IMAGE}

    containerd.remove_pod(pods[0])
    _, again = containerd.start(containerd.run_pod(spaces[0], name), "one", command=NAP)
    await_pids(profd, name, {again})
    assert not profd.grip(namesake)


def test_a_containerd_that_hangs_is_reported_and_asked_again(containerd, profd):
    space = unique("shop")
    _, pid = containerd.start(containerd.run_pod(space, "web", {"a": "b"}), "app", command=NAP)
    profd.config.write_text(f"[rule pods]\nnamespace = {space}\nannotation = a=b\n")
    containerd.daemon.send_signal(signal.SIGSTOP)
    try:
        profd.serve()
        wait_until(lambda: "did not answer" in str(call(profd, "List")["notes"]), "a note")
    finally:
        containerd.daemon.send_signal(signal.SIGCONT)
    await_pids(profd, "web.app", {pid})
    assert not call(profd, "List")["notes"]


def test_a_container_of_ctr_has_its_id_and_image(containerd, profd):
    name, image = unique("job"), f"example.com/{unique('image')}:2"
    containerd.load(image, namespace="default")
    flags = ["--detach", "--null-io", "--snapshotter", "native"]
    flags += ["--cgroup", f"/{containerd.cgroup}/{name}"]
    flags += ["--mount", "type=bind,src=/usr,dst=/usr,options=rbind:ro"]
    containerd.ctr("run", *flags, image, name, *NAP, namespace="default")
    pid = await_python(containerd.pid(name, "default"))
    profd.config.write_text(f"[rule jobs]\nimage = {image}\n")
    profd.serve()
    labels = await_pids(profd, name, {pid})["labels"]
    assert labels == {"container": name, "container_id": name, "image": image}


def test_docker_is_followed_through_a_restart_and_a_new_image(docker, profd):
    name = unique("api")
    # An image's labels must not make a pod of it.
    docker.load(IMAGE, Labels={"io.kubernetes.pod.name": "bank"})
    pid = docker.start(name)
    assert listed(profd, pid) == {
        "container": name,
        "image": IMAGE,
        "container_id": docker.id(name),
    }
    profd.profd("attach", "--container", docker.id(name)[:12])
    await_pids(profd, name, {pid})
    await_samples(profd)

    docker("restart", "-t", "0", name)
    await_pids(profd, name, {docker.pid(name)})
    docker.remove(name)
    pid = docker.start(name, image="example.com/shop/app:2")
    await_pids(profd, name, {pid})
    await_samples(profd)
    docker("exec", "--detach", name, *NAP)
    wait_until(lambda: sum(p["alive"] for p in live(profd)[name]["processes"]) == 2, "the exec")

    docker.remove(name)
    assert values_of(profd, "image", "--container", name) == {IMAGE, "example.com/shop/app:2"}


def test_a_daemon_in_a_container_needs_no_folder_of_the_host(containerd, docker, profd):
    space, name = unique("shop"), unique("api")
    _, in_pod = containerd.start(containerd.run_pod(space, "web", {"a": "b"}), "app")
    in_docker = docker.start(name, command=NAP)
    profd.config.write_text(
        f"[rule pods]\nnamespace = {space}\nannotation = a=b\n[rule api]\ncontainer = {name}\n"
    )
    flags = ["--pid", "host", "--cgroupns", "private", "-v", f"{profd.root}:{profd.root}"]
    flags += ["--cap-drop", "all"]
    for capability in ("SYS_PTRACE", "DAC_READ_SEARCH", "SETUID", "SETGID", "SETPCAP", "KILL"):
        flags += ["--cap-add", capability]
    paths = ("--socket", profd.socket, "--state-dir", profd.state, "--config", profd.config)
    docker.start(unique("profd"), *flags, command=(profd.profd_path, "serve", *paths))
    wait_until(profd.answers, "the daemon")

    assert await_pids(profd, "web.app", {in_pod})["labels"]["namespace"] == space
    assert await_pids(profd, name, {in_docker})["labels"]["image"] == IMAGE
    await_samples(profd, "web.app")


def test_the_installed_unit_reaches_the_runtime_s_files_and_socket(own_slice, scratch):
    shared, units = scratch / "shared", scratch / "units"
    install(scratch / "installed")
    shared.mkdir()
    units.mkdir()
    for name in ("sysinit.target", "basic.target", "drive.service"):
        (units / name).write_text(UNITS[name])
    (shared / "drive").write_text(UNDER_SYSTEMD)
    write_image(shared / "image.tar", IMAGE)
    boot(own_slice, scratch)
    labels = json.loads((shared / "report.json").read_text())["recording"]["labels"]
    assert labels == {"container": "job", "container_id": "job", "image": IMAGE}


def test_a_rootless_container_is_its_user_s(scratch, public, profd):
    name, home = unique("api"), scratch / "home"
    home.mkdir()
    os.chown(home, 65534, 65534)
    podman = Podman(home, public)
    podman.flags = podman.flags[: podman.flags.index("--cgroup-parent")]
    as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "env", "-C", home]
    podman.command[:0] = [*as_nobody, f"HOME={home}", f"XDG_RUNTIME_DIR={home}"]
    try:
        pid = podman.start(name)
        assert listed(profd, pid) == {"container": f"{name}@nobody"}
        assert listed(profd, pid, user="nobody")["image"] == IMAGE
        assert "no process runs" in refusal(profd, "attach", "--container", name)
        profd.profd("attach", "--container", f"{name}@nobody")
        await_samples(profd)
        assert found(profd, "--container", f"{name}@nobody") == f"{name}@nobody"
    finally:
        podman.close()
        # Rootless podman leaves a process that holds its user namespace.
        for file in home.rglob("pause.pid"):
            process.kill(int(file.read_text()))


def test_a_recording_ends_six_minutes_after_its_pod(containerd, profd):
    space = unique("shop")
    pod = containerd.run_pod(space, "web")
    _, pid = containerd.start(pod, "app", command=NAP)
    profd.config.write_text(f"[rule pods]\nnamespace = {space}\n")
    profd.serve()
    await_pids(profd, "web.app", {pid})
    containerd.remove_pod(pod)
    time.sleep(330)
    assert live(profd)
    wait_until(lambda: not live(profd), "the end", 30 + process.PATIENCE_S, interval=1)
    assert found(profd, "web") == "web.app"
