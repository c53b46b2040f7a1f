"""Holds a render node open twice, as descriptors 20 and 21, and waits."""

import os

from harness import requests

node = os.open("/dev/dri/renderD128", os.O_RDWR)
os.dup2(node, 20)
os.dup2(node, 21)
for _ in requests():
    pass
