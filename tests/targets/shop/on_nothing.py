"""A WSGI application of no framework, in a process that also uses a part of Django."""

import work
from django.utils.text import slugify


def app(environ, start_response):
    for _ in range(200):
        slugify(environ["PATH_INFO"])
    work.do("view", environ.get("HTTP_KIND"))
    start_response("200 OK", [])
    return [b"ok"]
