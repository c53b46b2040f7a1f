"""A WSGI application for gunicorn. Answers with the worker's pid and the hot line's CPU time."""

import json
import os
import time

from harness import ready


def application(environ, start_response):
    total, start = 0, time.thread_time()
    for i in range(1000000): total ^= i  # HOT
    start_response("200 OK", [])
    return [json.dumps([os.getpid(), time.thread_time() - start]).encode()]


ready()
