"""Fetches from conda-forge, where micromamba is on PATH, what neither Debian nor pyenv has,
and with npm speedscope, axe-core and the trace engine of Chrome's DevTools. It builds a CPython on
musl.
"""

import shutil
import subprocess
import sys

from . import interpreters
from .paths import AXE, CACHE, ROOT, SPEEDSCOPE, TRACE_ENGINE

# Pinned, so that a new lint rule or a changed reader does not fail an old commit.
TOOLS = ("python=3.12", "gprof2dot=2024.6.6", "snakeviz=2.2.2", "ruff=0.16")
# Debian has older releases of all these, on CPython 3.11.
FRAMEWORKS = (
    "python=3.13.11",  # uwsgi has this very one built in
    "django=6.0",
    "flask=3.1",
    "fastapi-core=0.135",
    "aiohttp=3.14",
    "celery=5.6",
    "gunicorn=25",
    "gevent=25",
    "uvicorn=0.48",
    "uvloop",
    "uwsgi=2.0",
    "sqlalchemy=2.1",
    "aiosqlite",
    "ipykernel=7",
)
SCRIPT_TOOLS = ("typescript@5.9.3", "eslint@9.39.5", "@eslint/js@9.39.5", "prettier@3.10.3")
HELM = "kubernetes-helm=4.2"
KUBERNETES = (HELM, "etcd", *(f"kubernetes-{part}=1.34" for part in ("server", "node", "client")))


def fetch(name, program, *packages):
    """The path of `program` in the environment `name`, made if need be; None if that fails."""
    path = CACHE / name / "bin" / program
    if not path.exists() and shutil.which("micromamba"):
        print(f"Fetching {' '.join(packages)} into {CACHE / name}", file=sys.stderr, flush=True)
        create = ["micromamba", "create", "--quiet", "--yes", "--prefix", CACHE / name]
        subprocess.run([*create, "--override-channels", "-c", "conda-forge", *packages])
    return path if path.exists() else None


def python(name):
    version, program = name.rstrip("t"), f"python{interpreters.series_of(name)}"
    packages = [f"python={version}", *[f"python-freethreading={version}"] * name.endswith("t")]
    return interpreters.find(name) or fetch(f"python{name}", program, *packages)


def fetch_from_npm(name, path, *packages):
    if not path.exists() and shutil.which("npm"):
        install = ["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--no-fund"]
        subprocess.run([*install, "--prefix", CACHE / name, *packages])
    if not path.exists():
        print(f"Not found: {' '.join(packages)}, which npm fetches", file=sys.stderr)


def start_musl_build():
    if interpreters.find(interpreters.MUSL):
        return None
    print(f"Building CPython on musl into {CACHE / 'pythonmusl'}", file=sys.stderr, flush=True)
    return subprocess.Popen([ROOT / "tests/support/build-musl-python", CACHE / "pythonmusl"])


def main():
    # It needs the processors while the rest waits for the network.
    musl_build = start_musl_build()
    fetch_from_npm("speedscope", SPEEDSCOPE, "speedscope@1.25.0")
    fetch_from_npm("trace_engine", TRACE_ENGINE, "@paulirish/trace_engine@0.0.71")
    fetch_from_npm("axe", AXE, "axe-core@4.14.1")
    names = (*interpreters.selected(), *interpreters.EARLY_RELEASES)
    absent = [f"CPython {name}" for name in names if not python(name)]
    if not fetch("tools", "ruff", *TOOLS):
        absent += ["gprof2dot", "snakeviz"]
    if not fetch("frameworks", "gunicorn", *FRAMEWORKS):
        absent.append("the newest web frameworks")
    if not fetch("geckodriver", "geckodriver", "geckodriver=0.37"):
        absent.append("geckodriver")
    if not fetch("helm", "helm", HELM):
        absent.append("helm")
    if absent:
        advice = "" if shutil.which("micromamba") else "; with micromamba on PATH they are fetched"
        print(f"Not found: {', '.join(absent)}{advice}", file=sys.stderr)
    if musl_build and musl_build.wait():
        print("Not built: CPython on musl", file=sys.stderr)


def print_kubernetes():
    """The folder of its programs, which take 700 MB and which only tests/kubernetes/run needs."""
    kubelet = fetch("kubernetes", "kubelet", *KUBERNETES)
    print(kubelet.parent if kubelet else sys.exit("Kubernetes is fetched with micromamba"))


def fetch_script_tools():
    """What .ci/run checks the page's JavaScript with."""
    fetch_from_npm("script_tools", CACHE / "script_tools/node_modules/.bin/tsc", *SCRIPT_TOOLS)


if __name__ == "__main__":
    others = {"kubernetes": print_kubernetes, "script-tools": fetch_script_tools}
    (others[sys.argv[1]] if sys.argv[1:] else main)()
