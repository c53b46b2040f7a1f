"""What `meson install` puts down, and the package's description of the build."""

import re
import subprocess

from support import interpreters, paths


def test_the_installed_files_are_these_and_no_others(prefix):
    pages = [page.stem for page in (paths.ROOT / "man").glob("*.scd")]
    units = ["profd.socket", "profd.service", "profd-push.service", "profd-serve.service"]
    (module,) = prefix.rglob("profd/__init__.py")
    assert {str(path.relative_to(prefix)) for path in prefix.rglob("*") if path.is_file()} == {
        *(f"bin/{program}" for program in ("profd", "profctl")),
        *(f"share/bash-completion/completions/{program}" for program in ("profd", "profctl")),
        *(f"share/fish/vendor_completions.d/{program}.fish" for program in ("profd", "profctl")),
        "share/zsh/site-functions/_profd",
        *(f"share/man/man{page[-1]}/{page}" for page in pages),
        *(f"lib/systemd/system/{unit}" for unit in units),
        "lib/sysusers.d/profd.conf",
        *(str(module.with_name(name).relative_to(prefix)) for name in ("__init__.py", "py.typed")),
    }


def test_the_module_is_where_the_systems_python_looks(prefix, public):
    (module,) = prefix.rglob("profd/__init__.py")
    command = [interpreters.SYSTEM, "-c", "import site; print(*site.getsitepackages())"]
    searched = subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()
    assert f"/{module.parents[1].relative_to(public / 'installed')}" in searched


def test_the_package_asks_for_every_library_that_the_build_needs():
    script = (paths.ROOT / "packaging/install-deps").read_text()
    needed = re.search(r"(?s)\nbuild=\((.*?)\)", script)[1].split()
    control = (paths.ROOT / "packaging/debian/control").read_text()
    asked = re.findall(r"(?m)^ ([a-z0-9-]+)\b.*,$", control)
    assert set(needed) - set(asked) == {"build-essential", "ninja-build"}
