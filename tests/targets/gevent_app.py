"""A WSGI application for gunicorn's gevent worker. /spent tells what each line has taken."""

import collections
import json
import time

spent = collections.Counter()


def nap():
    time.sleep(0.2)  # NAP


def doze():
    time.sleep(0.02)  # DOZE


def app(environ, start_response):
    view = globals().get(environ["PATH_INFO"][1:])
    if callable(view):
        before = time.monotonic()
        view()
        spent[view.__name__] += time.monotonic() - before
    start_response("200 OK", [])
    return [json.dumps(spent).encode()]
