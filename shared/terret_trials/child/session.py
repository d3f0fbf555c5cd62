"""Answering requests: a line of JSON in, and two lines out.

The first byte of a reply is `=` for an answer, `!` for an exception, `?` for an answer that is no JSON, `#`
for a command's exit status and `$` for the errno of one that did not start. The second line says whether the
session is over, and which libraries it imported.
"""

# ruff: noqa: TID252
from __future__ import annotations

import contextlib
import functools
import json
import os
import socket
import sys
import traceback
from collections.abc import Awaitable, Callable
from typing import Any

from .reaping import adopt_orphans, has_children


def serve(channel: socket.socket, answer: Callable[[Any], bytes], imports: ImportLog, keep: bool) -> None:
    """Answer one request or, with `keep`, all that come until a run leaves a process behind."""
    if keep:
        adopt_orphans()
    had_children = has_children()
    report(channel)
    files = None
    for line in channel.makefile("rb"):
        request = json.loads(line)
        harness = request.get("harness")
        if harness:  # a version's files are sent once
            files = harness.get("files", files)
            harness["files"] = dict(files)
        reply = answer(request)
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        is_last = not keep or (not had_children and has_children())
        channel.sendall(reply + b"\n" + encode([is_last, imports.take_libraries()]) + b"\n")
        if is_last:
            return


def call(function: Callable[[Any], Any], request: Any) -> bytes:
    """Call the user's function, and give the reply."""
    try:
        answer = function(request)
        if isinstance(answer, Awaitable):
            answer = _loop().run_until_complete(answer)
    except BaseException as error:
        frames = error.__traceback__ and error.__traceback__.tb_next
        return b"!" + encode("".join(traceback.format_exception(type(error), error, frames)))
    try:
        return b"=" + encode(answer)
    except (TypeError, ValueError, RecursionError) as error:
        return b"?" + encode(str(error)[:500])


def report(channel: socket.socket, **fields: object) -> None:
    channel.sendall(encode(fields) + b"\n")


def encode(value: object) -> bytes:
    return _encoder.encode(value).encode(errors="replace")


class ImportLog:
    """Notes the libraries that are imported, so that a template can import them once for all later runs."""

    def __init__(self) -> None:
        self._names: list[str] = []
        self._environment = dict(os.environ)
        sys.meta_path.insert(0, self)

    def restart(self) -> None:
        self._names.clear()
        self._environment = dict(os.environ)

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        # A library that a run imports under variables of its own may depend on them.
        if os.environ == self._environment:
            self._names.append(name)

    def take_libraries(self) -> list[str]:
        names = [name for name in self._names if _is_installed(name)]
        self._names.clear()
        return names


def _is_installed(name: str) -> bool:
    file = str(getattr(sys.modules.get(name), "__dict__", {}).get("__file__"))
    return file.startswith((f"{sys.prefix}/lib", f"{sys.base_prefix}/lib"))


@functools.lru_cache(maxsize=1)
def _loop() -> Any:
    """One for all of a session's runs, since a client that the user's module keeps is tied to it."""
    import asyncio

    return asyncio.new_event_loop()


def _plain(value: Any) -> Any:
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=repr)
    if hasattr(value, "__dataclass_fields__"):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    for method in ("model_dump", "tolist", "isoformat", "__fspath__", "__float__"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"it holds a {type(value).__name__}")


_encoder = json.JSONEncoder(ensure_ascii=False, default=_plain)
