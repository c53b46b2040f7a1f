"""Containers and pods by name, on a real podman. Each name is one that only its own test has."""

import re

from serve.test_scraping import metrics, pprof

from containers.naming import found, listed, values_of
from daemon.helpers import ALICE, await_pids, await_samples, call, live, only, refusal, unique
from support import interpreters, marked_line, paths, wait_until

OLD, NEW = "example.com/shop/app:1", "example.com/shop/app:2"
NAP = (interpreters.SYSTEM, "-c", "import time; time.sleep(900)")


def test_a_container_is_followed_through_a_deploy_and_each_sample_keeps_its_image(
    podman, profd, serve, tool
):
    name = unique("api")
    pid = podman.start(name, image=OLD)
    first = podman.id(name)
    assert listed(profd, pid) == {"container": name, "image": OLD, "container_id": first}
    assert re.search(rf"^ *{pid} .* {name} ", profd.profctl("ps").stdout, re.M)
    assert name in profd.profd("--complete", "attach", "--container", name[:-1]).stdout
    profd.profd("attach", "--container", first[:12])
    assert await_pids(profd, name, {pid})["labels"]["image"] == OLD
    await_samples(profd)
    assert "Cart.total" in profd.profctl("dump", "--container", name).stdout

    podman.remove(name)
    pid = podman.start(name, image=NEW)
    # What has changed is no longer true of the whole recording.
    assert await_pids(profd, name, {pid})["labels"] == {"container": name}
    await_samples(profd)
    assert "already recording" in profd.profd("attach", "--container", name, "-r", "50").stderr
    assert NEW in profd.profctl("status").stdout

    server = serve()
    series = metrics(profd, server, tool)
    assert series[f'profd_samples_total{{recording="{name}",container="{name}"}}'] >= 0
    (info,) = [each for each in series if each.startswith("profd_recording_info")]
    assert f'image="{NEW}"' in info and "label_" not in info

    podman.remove(name)
    profd.profd("detach", "--container", name)
    profd.profd("stop")
    profd.serve()
    rows = profd.report("--container", first[:6])["rows"]
    assert rows[0]["line"] == marked_line(paths.TARGETS / "busy.py", "HOT")
    profd.profctl("export", name, "-o", "saved.profd")
    profd.profctl("export", name, "-o", "cpu.pb.gz")
    assert values_of(profd, "image", name) == values_of(profd, "image", "saved.profd") == {OLD, NEW}
    tags = pprof(profd, "cpu.pb.gz", "-tags").stdout
    assert all(word in tags for word in ("container:", name, "image:", OLD, NEW))


def test_a_rule_makes_a_recording_for_each_python_container_that_fits(podman, profd):
    pod = unique("shop")
    web, job, shy, proxy = (f"{pod}-{word}" for word in ("web", "job", "shy", "proxy"))
    podman("pod", "create", "--name", pod, "--infra=false", "--cgroup-parent", f"/{podman.cgroup}")
    willing = ("--pod", pod, "--annotation", "example.com/profile=true")
    pids = {name: podman.start(name, *willing, command=NAP) for name in (web, job)}
    passed_over = [
        podman.start(shy, "--pod", pod, command=NAP),
        podman.start(proxy, *willing, command=("/usr/bin/sleep", "900")),
    ]
    profd.config.write_text(
        f"[rule r]\npod = {pod}\nimage = shop/app\nannotation = example.com/profile=true\n"
    )
    profd.serve()
    for name, pid in pids.items():
        labels = await_pids(profd, name, {pid})["labels"]
        assert (labels["pod"], labels["container"]) == (pod, name)

    podman("restart", "--time", "0", web)
    await_pids(profd, web, {podman.pid(web)})
    podman("exec", "--detach", job, *NAP)
    wait_until(lambda: len(live(profd)[job]["processes"]) == 2, "the exec session")
    assert len(profd.recordings()) == 2 and not profd.grip(*passed_over)
    choice = profd.profctl("status", "--pod", pod, check=False)
    assert choice.returncode == 2 and web in choice.stderr and job in choice.stderr
    assert "already recording" in profd.profd("attach", "--pod", pod, "--container", job).stderr

    profd.profd("detach", "--all")
    profd.profd("attach", "--pod", pod)
    wait_until(lambda: len(live(profd)[pod]["processes"]) == 4, "all Pythons of the pod")
    assert live(profd)[pod]["labels"] == {"pod": pod, "image": OLD}


def test_a_recording_by_pid_goes_by_its_container_too(podman, profd):
    name = unique("api")
    pid = podman.start(name, "--user", ALICE)
    assert listed(profd, pid, user=ALICE) == {}
    assert "sudo" in profd.profctl("ps", user=ALICE).stderr
    profd.profd("attach", pid, "--label", "env=test")
    await_samples(profd)
    assert listed(profd, pid, user=ALICE)["container"] == name

    podman.remove(name)
    wait_until(lambda: only(profd)["state"] == "ended", "the end")
    assert found(profd, name) == found(profd, "--container", name) == "busy"
    assert f"container {name})" in profd.profctl("report").stdout
    assert call(profd, "List", since_ns=only(profd)["end_ns"])["recordings"] == [only(profd)]
    assert call(profd, "List", since_ns=only(profd)["end_ns"] + 1)["recordings"] == []
    assert only(profd)["labels"].keys() == {"container", "container_id", "image", "env"}
    assert f"no process runs in container {name}" in refusal(profd, "attach", "--container", name)
