"""The process that imports code once, and forks a session on each of the worker's orders.

An order is a line of JSON: a list of libraries to import, or whether to keep a session, with its socket.
"""

# ruff: noqa: TID252
from __future__ import annotations

import functools
import importlib
import json
import os
import signal
import socket
import struct
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import reaping, session
from .forking import Inheritance


def main(target: str, loader: str, descriptor: str) -> None:
    """`target` names the user's function, or is empty for commands. `loader` says who imports it."""
    sys.dont_write_bytecode = True
    control = socket.socket(fileno=int(descriptor))
    control.set_inheritable(False)
    reaping.adopt_orphans()
    template = os.fork()
    if template:
        control.close()
        os._exit(reaping.supervise(template))
    os.setpgrp()
    reaping.adopt_orphans()
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    _exit_after(Template(control, target).work, loader)


class Template:
    def __init__(self, control: socket.socket, target: str) -> None:
        self._control = control
        self._target = target
        self._inheritance = Inheritance({0, 1, 2, control.fileno()})
        self._imports = session.ImportLog()
        self._answer: Callable[[Any], bytes] | None = None

    def work(self, loader: str) -> None:
        if loader == "template" and not self._load(self._control):
            return
        obstacle = self._survey() if self._target else "it only starts commands"
        session.report(self._control, obstacle=obstacle, libraries=self._imports.take_libraries())
        while True:
            self._imports.restart()
            order, channel = self._receive()
            if channel is None:
                for name in order:
                    importlib.import_module(name)
                session.report(self._control, obstacle=self._survey())
            elif obstacle:
                reaping.allow_tracing(bool(self._target))
                self._serve(channel, keep=order)
                return
            elif self._inheritance.rewind():
                session.report(self._control, status=self._fork(channel, keep=order))
            else:
                return

    def _load(self, channel: socket.socket) -> bool:
        """Import the function, or report on the channel why that failed."""
        try:
            self._answer = _load(self._target)
        except BaseException as error:
            session.report(channel, fault=_summary(error), detail=str(error)[-2000:])
            return False
        return True

    def _survey(self) -> str | None:
        reaping.allow_tracing(True)  # or its own files in /proc would be closed to it
        return self._inheritance.survey()

    def _fork(self, channel: socket.socket, keep: bool) -> int:
        """Have a fork serve the channel, end all that it started, and give its exit status."""
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        reaping.allow_tracing(False)
        sys.stdout.flush()
        child = os.fork()
        if not child:
            _exit_after(self._serve_in_fork, channel, keep)
        channel.close()
        status = reaping.wait_for(child)
        reaping.end_descendants()
        return status

    def _serve_in_fork(self, channel: socket.socket, keep: bool) -> None:
        self._control.close()
        os.setpgrp()
        reaping.allow_tracing(True)
        if not keep:
            self._inheritance.reseed()
        self._serve(channel, keep)

    def _serve(self, channel: socket.socket, keep: bool) -> None:
        if self._answer is None:
            self._load(channel)
        if self._answer is not None:
            session.serve(channel, self._answer, self._imports, keep)

    def _receive(self) -> tuple[Any, socket.socket | None]:
        line = b""
        channel = None
        while not line.endswith(b"\n"):
            chunk, attached, _, _ = self._control.recvmsg(2**14, socket.CMSG_SPACE(4))
            if not chunk:
                os._exit(0)
            line += chunk
            for _, _, packed in attached:
                channel = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, *struct.unpack("i", packed))
                channel.set_inheritable(False)
                channel.setblocking(True)  # whatever default time-out the user's module has set
        return json.loads(line), channel


def _exit_after(function: Callable[..., None], *arguments: object) -> None:
    """Call a function and exit at once, since exit handlers would clear away what the template needs."""
    try:
        function(*arguments)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def _load(target: str) -> Callable[[Any], bytes]:
    if not target:
        from .commands import run_command

        return run_command
    module, _, name = target.partition(":")
    sys.path[:1] = [str(Path.cwd()), str(Path.cwd() / "src")]
    if module.endswith(".py"):
        sys.path.insert(0, str(Path(module).resolve().parent))
        module = Path(module).stem
    function: Any = functools.reduce(getattr, name.split("."), importlib.import_module(module))
    return functools.partial(session.call, function.__call__)


def _summary(error: BaseException) -> str:
    """The kind and place of an error, without its message."""
    frames = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        frames.append((error.filename or "", error.lineno))
    own = [
        f"{os.path.relpath(file)}, line {line}" for file, line in frames if file.startswith(str(Path.cwd()))
    ]
    missing = getattr(error, "name", None) if isinstance(error, (ImportError, AttributeError)) else None
    return type(error).__name__ + (f" for {missing!r}" if missing else "") + (f" in {own[-1]}" if own else "")
