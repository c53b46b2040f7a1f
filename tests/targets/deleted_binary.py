"""The interpreter and its libpython leave the disk after it starts, as in a package upgrade.

argv[2] is what happens to them: deleted (the default), replaced or renamed.
"""

import os
import shutil
import sys
import tempfile

from harness import SPIN_TOTAL, ready, run


def spin():
    total = 0
    for i in range(20000): total += i  # HOT
    return total == SPIN_TOTAL


def restart_from_a_copy():
    home = tempfile.mkdtemp(prefix="upgraded-")
    os.mkdir(home + "/bin")
    exe = shutil.copy(os.path.realpath(sys.executable), home + "/bin")
    with open("/proc/self/maps") as maps:
        libraries = {row.split()[-1] for row in maps if "/libpython" in row}
    os.symlink(sys.base_prefix + "/lib", home + "/lib")
    # A run path would win over LD_LIBRARY_PATH; a preloaded library wins over both.
    preload = " ".join(shutil.copy(library, home + "/bin") for library in libraries)
    env = dict(os.environ, PYTHONHOME=sys.base_prefix, LD_PRELOAD=preload, COPY_DIR=home)
    os.execve(exe, [exe, *sys.argv], env)


if "COPY_DIR" not in os.environ:
    restart_from_a_copy()
copies = os.environ["COPY_DIR"]
fate = sys.argv[2] if len(sys.argv) > 2 else "deleted"
if fate == "deleted":
    shutil.rmtree(copies)
else:
    for number, entry in enumerate(list(os.scandir(copies + "/bin"))):
        if fate == "renamed":
            os.rename(entry.path, f"{copies}/bin/service{number}")
        else:
            os.unlink(entry.path)
            shutil.copy("/bin/true", entry.path)
ready()
run(spin)
shutil.rmtree(copies, ignore_errors=True)
