"""packaging/build-image, with podman as the judge of what it makes."""

import json
import subprocess
import tarfile

import pytest

from support import tool
from support.paths import ROOT

BUILD_IMAGE = ROOT / "packaging/build-image"


def build_image(folder, machine):
    """A release of one file stands in for the real one, which takes minutes to build."""
    release = folder / f"profd-1.2.3+git20260101-linux-{machine}.tar.gz"
    with tarfile.open(release, "w:gz") as archive:
        archive.add(ROOT / "LICENSE", "profd-1.2.3/bin/profd")
    done = subprocess.run([BUILD_IMAGE, release], check=True, capture_output=True, text=True)
    return folder / done.stdout.strip()


@pytest.mark.parametrize(
    ("transport", "machine", "architecture"),
    [("oci-archive", "x86_64", "amd64"), ("docker-archive", "aarch64", "arm64")],
)
def test_the_archive_loads_in_either_format(scratch, transport, machine, architecture):
    def podman(*words):
        command = [tool("podman"), "--storage-driver", "vfs", "--events-backend", "none"]
        for folder in ("root", "runroot", "tmpdir", "network-config-dir"):
            command += [f"--{folder}", scratch / f"podman-{folder}"]
        done = subprocess.run([*command, *words], check=True, stdout=subprocess.PIPE, text=True)
        return done.stdout.strip()

    image = podman("pull", "--quiet", f"{transport}:{build_image(scratch, machine)}")
    (facts,) = json.loads(podman("image", "inspect", image))
    assert facts["RepoTags"] == ["localhost/profd:1.2.3"]
    assert (facts["Architecture"], facts["Config"]["Cmd"]) == (architecture, ["profd", "serve"])
    root = scratch / podman("image", "mount", image)
    assert (root / "usr/bin/profd").read_bytes() == (ROOT / "LICENSE").read_bytes()
    assert (root / "run/profd").stat().st_mode & 0o7777 == 0o1777


def test_the_same_release_gives_the_same_bytes(scratch):
    first = build_image(scratch, "x86_64").read_bytes()
    assert build_image(scratch, "x86_64").read_bytes() == first


def test_another_file_is_refused():
    done = subprocess.run([BUILD_IMAGE, ROOT / "LICENSE"], capture_output=True, text=True)
    assert done.returncode == 2 and "build-release" in done.stderr
