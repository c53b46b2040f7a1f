"""Lets a program name its own moments and stretches of work for profd. See profd-python(3).

    with profd.window("step-7"):
        train()

No call raises, waits or starts a thread. With no daemon, or in a process that is not being
recorded, it does nothing.
"""

from __future__ import annotations

import _socket
import atexit
import collections
import contextlib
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
_MOST_LATE_WINDOWS = 10_000
_LATE_WINDOWS_PER_WRITE = 16
_FAREWELL_S = 0.5
_SETTLED_S = 1.0


def _frame(method: str, parameters: str, optional: str = "") -> bytes:
    """Takes the members of JSON objects, as putting these together costs less than json.dumps.

    An older daemon would refuse the whole call for an unknown parameter that is not optional.
    """
    return (
        f'{{"method":"io.profd.{method}","oneway":true,'
        f'"parameters":{{"self":true,{parameters}}},"optional":{{{optional}}}}}\0'
    ).encode()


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


class _Opening:
    """One stay in a window. The daemon hears of it a little later, so it carries its own times."""

    def __init__(self, name: str | None) -> None:
        """A window without a name skips."""
        self.handle = next(_handles)
        self.caller = _caller()
        kind = '"skip":true' if name is None else f'"name":{json.dumps(name)}'
        self.parameters = f'{kind},"handle":{self.handle},{self.caller}'
        self.heritage = ""
        # This must live as long as the window, to keep its address.
        self.variables = None if name is None else self._hand_down()
        self.time_ns, self.began_ns = time.time_ns(), time.monotonic_ns()

    def _hand_down(self) -> object:
        """Lets tasks inherit the window."""
        outer = [each for each in _inside.get(()) if each in _links[0].open]
        _inside.set((self.handle, *outer))
        # Every copy of a context shares this one object, until it sets a variable of its own.
        for variables in gc.get_referents(contextvars.copy_context())[-1:]:
            self.heritage = f',"context":{id(variables)}' + (
                f',"outer":{outer[0]}' if outer else ""
            )
            return variables
        return None

    def start_frame(self, since_ns: int, lost: int) -> bytes:
        optional = f'"time_ns":{max(self.time_ns, since_ns)}{self.heritage}'
        return _frame(
            "OpenWindow", self.parameters, f'{optional},"lost":{lost}' if lost else optional
        )

    def end_frame(self, ended_ns: int) -> bytes:
        length_ns = max(ended_ns - self.began_ns, 1)
        optional = f'"time_ns":{self.time_ns + length_ns},"length_ns":{length_ns}'
        return _frame("CloseWindow", f'"handle":{self.handle}', optional)


class _Link:
    """The process's one connection to a daemon, which closes its windows when it goes.

    While the daemon is behind, new windows wait here. Half of the socket's buffer is kept for marks
    and for closing the windows that it knows of, since there may be no later call to send those.
    """

    def __init__(self, find_sockets: Callable[[], list[str]]) -> None:
        self.find_sockets = find_sockets
        self.socket: _socket.socket | None = None
        self.inode = self.buffer_bytes = self.since_ns = 0
        self.open: dict[int, _Opening] = {}
        self.untold: dict[int, _Opening] = {}  # those of them that the daemon has not heard of
        self.late: collections.deque[bytes] = collections.deque()  # the same, and closed by now
        self.lost = 0
        self.is_catching_up = False
        self.closed_at = self.tried_at = self.paused_until = float("-inf")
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
        """False if there is no room, or no connection any more."""
        link = self.socket
        try:
            if link is not None and self._is_intact():
                if link.send(data, socket.MSG_NOSIGNAL) == len(data):
                    return True
                self._pause()
        except BlockingIOError:
            return False
        except OSError:
            pass
        self.hang_up()
        return False

    def _set_room(self, share: float) -> None:
        if self.socket is not None:
            # The kernel doubles what it is asked for.
            size = int(self.buffer_bytes * share / 2)
            with contextlib.suppress(OSError):
                self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, size)

    def _write_urgently(self, data: bytes) -> bool:
        if self._write(data):
            return True
        self._set_room(1)
        written = self._write(data)
        self._set_room(0.5)
        if not written and self.socket is not None:
            self._pause()
            self.hang_up()
        return written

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
            # gevent replaces socket.socket with one that lets other greenlets run.
            self.socket = link = _socket.socket(socket.AF_UNIX)
            self.inode = os.fstat(link.fileno()).st_ino
            link.setblocking(False)
            link.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
            self.buffer_bytes = link.getsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF)
            link.connect(path)
        except OSError:
            self.hang_up()
            return False
        self._set_room(0.5)
        self.untold, self.since_ns = dict(self.open), time.time_ns()
        return True

    def _catch_up(self) -> None:
        # A signal handler or a finaliser may come here in the middle. Its windows then wait.
        if self.is_catching_up:
            return
        try:
            self.is_catching_up = True
            self._send_waiting()
        finally:
            self.is_catching_up = False

    def _send_waiting(self) -> None:
        while self.late:
            count = min(len(self.late), _LATE_WINDOWS_PER_WRITE)
            frames = [self.late.popleft() for _ in range(count)]
            if not self._write(b"".join(frames)):
                self.late.extendleft(reversed(frames))
                return
        while self.untold:
            opening, lost = self.untold.pop(next(iter(self.untold))), self.lost
            if not self._write(opening.start_frame(self.since_ns, lost)):
                self.untold[opening.handle] = opening
                return
            self.lost -= lost

    def _tell(self) -> None:
        if self.socket is not None:
            self._catch_up()
        if self.socket is None and self.open and self._connect(_RETRY_S):
            self._catch_up()

    def open_window(self, opening: _Opening) -> None:
        self.open[opening.handle] = self.untold[opening.handle] = opening
        self._tell()

    def close_window(self, opening: _Opening, ended_ns: int) -> None:
        if self.open.pop(opening.handle, None) is None:
            return
        self.closed_at = ended_ns / 1e9
        is_told = self.untold.pop(opening.handle, None) is None
        if is_told or self.socket is None:
            is_sent = self.socket is not None and self._write_urgently(opening.end_frame(ended_ns))
            # A daemon that has gone, or that does not record this process, has lost nothing.
            self.lost += not is_sent and time.monotonic() < self.paused_until
        elif len(self.late) < _MOST_LATE_WINDOWS:
            self.late.append(opening.start_frame(0, self.lost) + opening.end_frame(ended_ns))
            self.lost = 0
        else:
            self.lost += 1
        self._tell()

    def mark(self, frame: bytes) -> None:
        if not self._write_urgently(frame) and self._connect(_MARK_RETRY_S):
            self._catch_up()
            self._write_urgently(frame)

    def part(self, deadline: float) -> None:
        """Lets the daemon read the last calls, which would not count once the process has gone."""
        link = self.socket
        is_settled = not (self.late or self.lost) and time.monotonic() > self.closed_at + _SETTLED_S
        if link is None or is_settled or not self._is_intact():
            return
        last = _Opening(None)
        self.late.append(last.start_frame(0, self.lost))
        self.late.append(_frame("CloseWindow", f'"handle":{last.handle}', '"flush":true'))
        with contextlib.suppress(OSError):
            link.settimeout(max(deadline - time.monotonic(), 0))
            link.sendall(b"".join(self.late), socket.MSG_NOSIGNAL)
            # The daemon hangs up when it has come to the end.
            link.shutdown(socket.SHUT_WR)
            link.settimeout(max(deadline - time.monotonic(), 0))
            link.recv(1)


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
    frame = _frame("Mark", f'"name":{json.dumps(name)},"time_ns":{time.time_ns()}')
    with _lock:
        for link in _links:
            link.mark(frame)


def _part() -> None:
    deadline = time.monotonic() + _FAREWELL_S
    with _lock:
        for link in _links:
            link.part(deadline)
    _start_afresh()


os.register_at_fork(after_in_child=_start_afresh)
atexit.register(_part)


def _greenlet_root() -> int | None:
    """Where the outermost frame lies, in any greenlet but the one that a thread began in."""
    find_greenlet = getattr(sys.modules.get("greenlet"), "getcurrent", None)
    if find_greenlet is None or find_greenlet().parent is None:
        return None
    root = sys._getframe()
    while root.f_back is not None:
        root = root.f_back
    if sys.version_info < (3, 11):
        return id(root)
    try:
        import ctypes
    except ImportError:
        return None
    # The object only points to the frame, in the member after `f_back`.
    member = id(root) + object.__basicsize__ + ctypes.sizeof(ctypes.c_void_p)
    return ctypes.c_void_p.from_address(member).value


def _caller() -> str:
    """The calling thread and, in a task or a greenlet, where the frame at its root lies."""
    caller = f'"thread":{threading.get_native_id()}'
    asyncio = sys.modules.get("asyncio")
    # It may be half imported.
    find_task = getattr(asyncio, "current_task", None)
    find_loop = getattr(asyncio, "_get_running_loop", None)
    task = find_task() if find_task and find_loop and find_loop() else None
    root = task.get_coro() if task is not None else None
    if isinstance(root, types.CoroutineType):
        if sys.version_info >= (3, 11):
            start, size = id(root), type(root).__basicsize__ + 1
        else:
            start, size = id(root.cr_frame), 1
        caller += f',"frame_start":{start},"frame_end":{start + size}'
    elif task is None and (frame := _greenlet_root()):
        caller += f',"frame_start":{frame},"frame_end":{frame + 1}'
    return caller


class _Scope:
    """A context manager and a decorator. Many threads and tasks may be inside one at once."""

    def __init__(self, name: str | None) -> None:
        self._name = name
        self._entered: list[_Opening] = []

    def __enter__(self) -> None:
        opening = _Opening(self._name)
        with _lock:
            self._entered.append(opening)
            for link in _links:
                link.open_window(opening)

    def __exit__(self, *_: object) -> None:
        ended_ns = time.monotonic_ns()
        with _lock:
            caller = _caller() if len(self._entered) > 1 else None
            # A generator may be finished by another thread or task than the one that began it.
            for opening in ([e for e in self._entered if e.caller == caller] or self._entered)[-1:]:
                self._entered.remove(opening)
                for link in _links:
                    link.close_window(opening, ended_ns)

    def _fresh(self) -> _Scope:
        return _Scope(self._name)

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
        _set_mark(str(self._name))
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
    return _Scope(_name_of(name))(name) if callable(name) else _Scope(_fit(name))


@overload
def skip() -> _Scope: ...
@overload
def skip(function: _Function) -> _Function: ...
def skip(function: Any = None) -> Any:
    """Charges what the calling thread or asyncio task does to the one row `[skipped]`."""
    return _Scope(None)(function) if function is not None else _Scope(None)


@overload
def mark(name: str = ...) -> _Scope: ...
@overload
def mark(name: _Function) -> _Function: ...
def mark(name: Any = "mark") -> Any:
    """Notes the present moment or, as a decorator, the start of each call."""
    if callable(name):
        return _Moment(_name_of(name))(name)
    caller = sys._getframe().f_back
    if caller is None or not _is_at_decorator(caller):
        _set_mark(_fit(name))
    return _Moment(_fit(name))
