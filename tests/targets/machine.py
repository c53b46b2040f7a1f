"""Calls machine.c, built as argv[1], for each line of input."""

import ctypes
import faulthandler
import os
import signal
import sys
import threading
import time

from harness import answer, requests

AT_HWCAP, HWCAP_SVE = 16, 1 << 22
libc, library = ctypes.CDLL(None), ctypes.CDLL(sys.argv[1])
state, changed = ctypes.c_int(), []


def signal_state():
    stack = ctypes.create_string_buffer(24)
    libc.sigaltstack(None, stack)
    return stack.raw, signal.pthread_sigmask(signal.SIG_BLOCK, [])


def hold_registers():
    signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGUSR1])
    faulthandler.enable()  # which gives this thread an alternate stack
    has_sve = os.uname().machine == "aarch64" and libc.getauxval(AT_HWCAP) & HWCAP_SVE
    values, before = os.urandom(16384), signal_state()
    kept = ctypes.create_string_buffer(values, len(values))
    library.hold(kept, ctypes.byref(state), has_sve)
    changed.extend(at for at, (old, new) in enumerate(zip(values, kept.raw)) if old != new)
    if signal_state() != before:
        changed.append("signal state")


holder = threading.Thread(target=hold_registers)


def hold():
    # With the stop signal blocked here, the agent can come in only by the other thread.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGURG])
    holder.start()
    while not state.value:
        time.sleep(0.01)


def release():
    state.value = 0
    holder.join()
    return changed


def interrupt():
    return library.interrupt_a_wait()


for (step,) in requests():
    answer(globals()[step]())
