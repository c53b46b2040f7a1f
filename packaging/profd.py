"""Lets a program name its own moments and stretches of work for profd. See profd-python(3).

    with profd.window("step-7"):
        train()

Nothing here raises, waits or starts a thread. With no daemon, or in a process that is not being
recorded, it does nothing.
"""

from __future__ import annotations

import atexit
import contextvars
import functools
import gc
import inspect
import itertools
import json
import linecache
import os
import socket
import sys
import threading
import time
import types
from typing import Any, Callable, TypeVar, cast, overload

__all__ = ["mark", "skip", "window"]

_Function = TypeVar("_Function", bound=Callable[..., Any])

_SYSTEM_SOCKET = "/run/profd/profd.sock"
_NAME_BYTES = 127
_CONTROLS = dict.fromkeys([*range(32), 127], " ")
_SEND_BUFFER_BYTES = 1 << 20
_RETRY_S = 1.0
_MARK_RETRY_S = 0.05
_LONGEST_PAUSE_S = 30.0


def _frame(method: str, **parameters: object) -> bytes:
    parameters["self"] = True
    call = {"method": "io.profd." + method, "oneway": True, "parameters": parameters}
    # An older daemon would refuse the whole call for a parameter that it does not know.
    if "optional" in parameters:
        call["optional"] = parameters.pop("optional")
    return json.dumps(call).encode() + b"\0"


def _fit(name: object) -> str:
    text = str(name).translate(_CONTROLS).encode(errors="replace")
    return text[:_NAME_BYTES].decode(errors="ignore") or "unnamed"


def _system_sockets() -> list[str]:
    return [os.environ.get("PROFD_SOCKET") or _SYSTEM_SOCKET]


def _own_sockets() -> list[str]:
    """Where a daemon of the user's own listens. profd(8) has the rules."""
    if os.environ.get("PROFD_SOCKET") or os.geteuid() == 0:
        return []
    runtime = os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.geteuid()}"
    state = os.environ.get("XDG_STATE_HOME") or os.environ.get("HOME", "") + "/.local/state"
    paths = [f"{folder}/profd/profd.sock" for folder in (runtime, state)]
    return [path for path in paths if _is_ours(path)]


def _is_ours(path: str) -> bool:
    try:
        return os.stat(path).st_uid == os.geteuid()
    except OSError:
        return False


class _Link:
    """The process's one connection to a daemon, which closes its windows when it goes."""

    def __init__(self, find_sockets: Callable[[], list[str]]) -> None:
        self.find_sockets = find_sockets
        self.socket: socket.socket | None = None
        self.inode = 0
        self.open: dict[int, dict[str, object]] = {}
        self.tried_at = self.paused_until = float("-inf")
        self.pause_s = 0.0

    def _is_intact(self) -> bool:
        """A program that closes all its descriptors may have given our number to another file."""
        try:
            return self.socket is not None and os.fstat(self.socket.fileno()).st_ino == self.inode
        except OSError:
            return False

    def hang_up(self) -> None:
        intact, link, self.socket = self._is_intact(), self.socket, None
        if link is not None and intact:
            link.close()
        elif link is not None:
            link.detach()

    def _write(self, data: bytes) -> bool:
        link = self.socket
        try:
            if link is not None and self._is_intact():
                if link.send(data, socket.MSG_NOSIGNAL) == len(data):
                    return True
                self._pause()
        except BlockingIOError:
            self._pause()
        except OSError:
            pass
        self.hang_up()
        return False

    def _pause(self) -> None:
        """The daemon has fallen behind. Stay away for longer each time that it does."""
        now = time.monotonic()
        again = now < self.paused_until + _LONGEST_PAUSE_S
        self.pause_s = min(2 * self.pause_s, _LONGEST_PAUSE_S) if again else _RETRY_S
        self.paused_until = now + self.pause_s

    def _connect(self, retry_s: float) -> bool:
        now = time.monotonic()
        if now < self.tried_at + retry_s or now < self.paused_until:
            return False
        self.tried_at = now
        return any(self._connect_to(path) for path in self.find_sockets())

    def _connect_to(self, path: str) -> bool:
        try:
            self.socket = link = socket.socket(socket.AF_UNIX)
            self.inode = os.fstat(link.fileno()).st_ino
            link.setblocking(False)
            link.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
            link.connect(path)
        except OSError:
            self.hang_up()
            return False
        windows = [_frame("OpenWindow", **each) for each in list(self.open.values())]
        return self._write(b"".join(windows))

    def open_window(self, handle: int, parameters: dict[str, object]) -> None:
        with _lock:
            self.open[handle] = parameters
            if self.socket is None or not self._write(_frame("OpenWindow", **parameters)):
                self._connect(_RETRY_S)

    def close_window(self, handle: int) -> None:
        with _lock:
            if self.open.pop(handle, None) is None:
                return
            if self.socket is None or not self._write(_frame("CloseWindow", handle=handle)):
                if self.open:
                    self._connect(_RETRY_S)

    def mark(self, frame: bytes) -> None:
        with _lock:
            if not self._write(frame) and self._connect(_MARK_RETRY_S):
                self._write(frame)


def _make_links() -> list[_Link]:
    """Either of a user's two daemons may be the one that records us. The other hangs up."""
    return [_Link(_system_sockets), _Link(_own_sockets)]


_links = _make_links()
# Re-entrant, as a signal handler or a finaliser may open a window in the middle of a call.
_lock = threading.RLock()
_handles = itertools.count(1)
# The handles of the windows that a task was started in, innermost first. profd finds it by name.
_inside: contextvars.ContextVar[tuple[int, ...]] = contextvars.ContextVar("profd.windows")


def _start_afresh() -> None:
    global _links, _lock
    for link in _links:
        link.hang_up()
    _links, _lock = _make_links(), threading.RLock()


def _set_mark(name: str) -> None:
    frame = _frame("Mark", name=name, time_ns=time.time_ns())
    for link in _links:
        link.mark(frame)


os.register_at_fork(after_in_child=_start_afresh)
atexit.register(_start_afresh)


def _caller() -> dict[str, object]:
    """The calling thread and, in an asyncio task, where the frame at the task's root lies."""
    caller: dict[str, object] = {"thread": threading.get_native_id()}
    asyncio = sys.modules.get("asyncio")
    # It may be half imported.
    find_task, find_loop = (
        getattr(asyncio, f, None) for f in ("current_task", "_get_running_loop")
    )
    task = find_task() if find_task and find_loop and find_loop() else None
    root = task.get_coro() if task is not None else None
    if isinstance(root, types.CoroutineType):
        if sys.version_info >= (3, 11):
            start, size = id(root), type(root).__basicsize__ + 1
        else:
            start, size = id(root.cr_frame), 1
        caller.update(frame_start=start, frame_end=start + size)
    return caller


def _hand_down(handle: int, parameters: dict[str, object]) -> object:
    """Lets tasks inherit a window. The result must live as long as it, to keep its address."""
    outer = tuple(each for each in _inside.get(()) if each in _links[0].open)
    _inside.set((handle, *outer))
    # Every copy of a context shares this one object, until it sets a variable of its own.
    for variables in gc.get_referents(contextvars.copy_context())[-1:]:
        parameters["optional"] = {"context": id(variables), "outer": outer[0] if outer else None}
        return variables
    return None


class _Scope:
    """A context manager and a decorator. Many threads and tasks may be inside one at once."""

    def __init__(self, **parameters: object) -> None:
        self._parameters = parameters
        self._entered: list[tuple[dict[str, object], int, object]] = []

    def __enter__(self) -> None:
        caller, handle = _caller(), next(_handles)
        parameters: dict[str, object] = {**self._parameters, **caller, "handle": handle}
        variables = _hand_down(handle, parameters) if "name" in parameters else None
        self._entered.append((caller, handle, variables))
        for link in _links:
            link.open_window(handle, parameters)

    def __exit__(self, *_: object) -> None:
        caller = _caller()
        with _lock:
            # A generator may be finished by another thread or task than the one that began it.
            for entry in ([e for e in self._entered if e[0] == caller] or self._entered)[-1:]:
                self._entered.remove(entry)
                for link in _links:
                    link.close_window(entry[1])

    def _fresh(self) -> _Scope:
        return _Scope(**self._parameters)

    def __call__(self, function: _Function) -> _Function:
        async def awaited(*args: Any, **keywords: Any) -> Any:
            with self._fresh():
                return await function(*args, **keywords)

        def called(*args: Any, **keywords: Any) -> Any:
            with self._fresh():
                return function(*args, **keywords)

        wrapper = awaited if inspect.iscoroutinefunction(function) else called
        return cast(_Function, functools.wraps(function)(wrapper))


class _Moment(_Scope):
    """What mark() returns. A decorated function sets the mark at each call."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        pass

    def _fresh(self) -> _Scope:
        _set_mark(str(self._parameters["name"]))
        return self


def _is_at_decorator(frame: types.FrameType) -> bool:
    try:
        line = linecache.getline(frame.f_code.co_filename, frame.f_lineno or 0)
    # The file may have been replaced, and nothing can be imported while the interpreter exits.
    except (ImportError, SyntaxError, ValueError):
        return False
    return line.lstrip().startswith("@")


def _name_of(function: object) -> str:
    return _fit(getattr(function, "__qualname__", function))


@overload
def window(name: str) -> _Scope: ...
@overload
def window(name: _Function) -> _Function: ...
def window(name: Any) -> Any:
    """Names what the calling thread or task, and the tasks it starts, do: see `--window`."""
    return _Scope(name=_name_of(name))(name) if callable(name) else _Scope(name=_fit(name))


@overload
def skip() -> _Scope: ...
@overload
def skip(function: _Function) -> _Function: ...
def skip(function: Any = None) -> Any:
    """Charges what the calling thread or asyncio task does to the one row `[skipped]`."""
    return _Scope(skip=True)(function) if function is not None else _Scope(skip=True)


@overload
def mark(name: str = ...) -> _Scope: ...
@overload
def mark(name: _Function) -> _Function: ...
def mark(name: Any = "mark") -> Any:
    """Notes the present moment or, as a decorator, the start of each call."""
    if callable(name):
        return _Moment(name=_name_of(name))(name)
    caller = sys._getframe().f_back
    if caller is None or not _is_at_decorator(caller):
        _set_mark(_fit(name))
    return _Moment(name=_fit(name))
