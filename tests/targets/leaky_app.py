"""A WSGI application with a hot line, a leak, a temporary, and a cache that each worker fills."""

import json
import os
import time

from harness import ready

SESSIONS = []
TEMPLATES = {}


def application(environ, start_response):
    total, start = 0, time.thread_time()
    for i in range(150000): total ^= i  # HOT
    spent = time.thread_time() - start
    if not TEMPLATES:
        TEMPLATES.update((n, b"c" * 1000000) for n in range(30))  # CACHE
    SESSIONS.append(b"s" * 1000000)  # LEAK
    size = len(b"t" * 3000000)  # CHURN
    time.sleep(0.04)
    start_response("200 OK", [])
    return [json.dumps([os.getpid(), spent if size else 0]).encode()]


ready()
