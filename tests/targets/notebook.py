"""A Jupyter kernel, over local IPC. Each line of input is a cell to run, as a JSON string.

It answers `ready` and then the kernel's pid. A cell that begins with `# later` is not waited for.
"""

import json
import sys

from jupyter_client import KernelManager

from harness import answer, ready

folder = sys.argv[1]
manager = KernelManager(transport="ipc", ip=folder + "/k", connection_file=folder + "/k.json")
manager.start_kernel(extra_arguments=["--HistoryManager.enabled=False", "--ipython-dir=" + folder])
client = manager.client()
client.start_channels()
client.wait_for_ready(60)
ready()
answer(manager.provisioner.pid)
for line in sys.stdin:
    cell = json.loads(line)
    if cell.startswith("# later"):
        answer(client.execute(cell))
    else:
        answer(client.execute_interactive(cell, output_hook=id)["content"]["status"])
