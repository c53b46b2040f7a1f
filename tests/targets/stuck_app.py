"""A Flask application whose views outlast gunicorn's timeout."""

import ctypes
import os
import time

from flask import Flask

import harness

application = Flask(__name__)


@application.route("/pid")
def pid():
    return str(os.getpid())


@application.route("/sleep/<key>")
def sleep(key):
    time.sleep(60)  # SLEEP


@application.route("/native/<key>")
def native(key):
    # No signal ends this wait, so the worker's handler never runs.
    libc, mutex = ctypes.CDLL(None), ctypes.create_string_buffer(64)
    libc.pthread_mutex_lock(mutex)
    libc.pthread_mutex_lock(mutex)  # DEADLOCK


harness.ready()
