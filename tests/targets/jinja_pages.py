"""A Flask application whose time goes into the templates in the folder argv[1].

Each step answers with the line at which Jinja itself says that the template was.
"""

import asyncio
import sys
import threading
import time

from flask import Flask, render_template
from jinja2 import Environment, FileSystemLoader

from harness import answer, requests

app = Flask("pages", template_folder=sys.argv[1])
app.config["TEMPLATES_AUTO_RELOAD"] = True
kept, lines, arrived = [], {}, threading.Event()


def note(what):
    frame = sys._getframe()
    while "__jinja_template__" not in frame.f_globals:
        frame = frame.f_back
    lines[what] = frame.f_globals["__jinja_template__"].get_corresponding_lineno(frame.f_lineno)
    return ""


@app.template_global()
def spin(what):
    for _ in range(100000): pass
    return note(what)


@app.template_global()
def keep():
    kept.append(bytearray(1 << 20))
    return note("keep")


@app.template_global()
def stay():
    note("stay")
    arrived.set()
    time.sleep(600)


async def pause():
    note("pause")
    arrived.set()
    await asyncio.sleep(600)


@app.route("/<name>")
def page(name):
    return render_template(name + ".html")


def get(name, count):
    for _ in range(int(count)):
        assert app.test_client().get("/" + name).status_code == 200


def apart(function, *arguments):
    arrived.clear()
    threading.Thread(target=function, args=arguments, daemon=True).start()
    arrived.wait()


def hang():
    apart(get, "stuck", 1)
    environment = Environment(loader=FileSystemLoader(sys.argv[1]), enable_async=True)
    apart(asyncio.run, environment.get_template("async.html").render_async(pause=pause))


for step, *words in requests():
    globals()[step](*words)
    answer(lines)
