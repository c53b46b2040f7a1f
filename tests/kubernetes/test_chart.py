"""What Helm makes of the chart, tried on profd itself. on_node.py installs it on a real node."""

import json
import re
import subprocess

import pytest
import yaml
from pytest import approx

from daemon.helpers import unique
from support import tool, wait_until
from support.agents import await_agent
from support.paths import ROOT
from support.profiles import on_line

CHART = ROOT / "packaging/chart"
ALICE = 61001
WITH_BOTH = {"serve": {"secret": "a"}, "push": {"url": "https://db.example:8443", "secret": "b"}}


def helm(*words, values=None):
    command = [tool("helm"), *words, CHART, "--values", "-"]
    return subprocess.run(command, input=json.dumps(values or {}), capture_output=True, text=True)


def render(values=None):
    """The pod's specification, and the text of profd.conf."""
    done = helm("template", "profd", values=values)
    assert done.returncode == 0, done.stderr
    objects = {each["kind"]: each for each in yaml.safe_load_all(done.stdout)}
    assert set(objects) == {"ConfigMap", "DaemonSet"}
    return objects["DaemonSet"]["spec"]["template"]["spec"], objects["ConfigMap"]["data"][
        "profd.conf"
    ]


def test_helm_finds_no_fault_and_the_version_is_profds(profd):
    done = helm("lint", "--strict", values=WITH_BOTH)
    assert done.returncode == 0, done.stdout
    version = yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"]
    assert profd.profd("--version").stdout.split()[-1] == version


def test_by_default_only_the_daemon_runs_and_nothing_listens():
    pod, _ = render()
    (daemon,) = pod["containers"]
    security = daemon["securityContext"]
    assert "ports" not in daemon and not pod.get("hostNetwork")
    assert not pod["automountServiceAccountToken"] and not security.get("privileged")
    assert security["readOnlyRootFilesystem"] and "SYS_ADMIN" not in security["capabilities"]["add"]
    assert "cpu" not in daemon["resources"]["limits"]


def test_serve_and_push_run_as_the_images_user_who_may_only_read():
    pod, _ = render(WITH_BOTH)
    assert [each["name"] for each in pod["containers"]] == ["profd", "serve", "push"]
    users, groups = ((ROOT / "packaging/image" / name).read_text() for name in ("passwd", "group"))
    for client in pod["containers"][1:]:
        security = client["securityContext"]
        assert security["capabilities"] == {"drop": ["ALL"]}
        assert f"\nprofctl:x:{security['runAsUser']}:" in users
        assert f"\nprofd:x:{security['runAsGroup']}:" in groups


def test_the_daemon_reads_values_as_they_were_meant(profd):
    rule = {"command": 'a "b"#c', "heap": True, "native": "no", "heap-interval": 1 << 24}
    rule |= {"max-overhead": 0.5, "label": ["env=prod", "team=a b"]}
    _, conf = render({"rules": {"my shop": rule}, "settings": {"max-age": "3d", "gpu": False}})
    profd.config.write_text(conf)
    said = profd.profd("doctor").stdout
    assert "anything: 3.0 d" in said
    assert json.loads("{" + re.search(r"my shop: (.*)", said)[1] + "}") == {
        "command": 'a "b"#c',
        "heap": True,
        "native": False,
        "heap_interval_bytes": 1 << 24,
        "max_overhead_percent": 0.5,
        "labels": {"env": "prod", "team": "a b"},
    }


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"push": {"url": "https://db.example"}}, "push.secret"),
        ({"push": {"url": "https://me:pw@db.example", "secret": "b"}}, "/push/url"),
        ({"serve": {"enabled": True}}, "enabled"),
        ({"rule": {}}, "rule"),
        ({"rules": {"a": {"unit": "web"}}}, "unit"),
        ({"rules": {"a": {"command": "x\nuser-attach = yes"}}}, "/rules/a/command"),
        ({"rules": {"a": {"command": "x #1"}}}, "/rules/a/command"),
    ],
)
def test_values_that_would_not_do_what_they_say_are_refused(values, named):
    done = helm("template", "profd", values=values)
    assert done.returncode != 0 and named in done.stderr


def test_its_capabilities_are_enough_for_the_kernel_and_the_heap(profd, spawn):
    word = unique("chart")
    rules = {"shop": {"command": word, "user": ALICE, "heap": True}}
    more = ["SYS_ADMIN"] * wants_admin()
    pod, conf = render({"optIn": False, "rules": rules, "extraCapabilities": more})
    (daemon,) = pod["containers"]
    kept = ",+".join(["-all", *daemon["securityContext"]["capabilities"]["add"]]).lower()
    container = ["setpriv", f"--bounding-set={kept}", "--inh-caps=-all", "--no-new-privs"]
    probe = daemon["livenessProbe"]["exec"]["command"]
    assert profd.run(probe, check=False).returncode != 0
    profd.config.write_text(conf)
    profd.serve(wrapper=container)
    profd.run(probe)
    assert not re.search("(?m)^(warn|FAIL)", profd.run([*container, "profd", "doctor"]).stdout)

    target = spawn("allocations", word, user=ALICE)
    wait_until(profd.recordings, "the rule")
    await_agent(target)
    size = target.ask("medium")
    assert on_line(profd.report(), target, "MEDIUM", "live_bytes") == approx(size, rel=0.1)
    assert [(each["trigger"], each["notes"]) for each in profd.recordings()] == [("kernel", [])]


def wants_admin():
    with open("/proc/sys/kernel/perf_event_paranoid") as setting:
        return int(setting.read()) > 2
