"""Answering requests: a line of JSON in, and two lines out.

The first byte of a reply is `=` for an answer, `!` for an exception, `?` for an answer that is no JSON, `#`
for a command's exit status and `$` for the errno of one that did not start. The second line says whether the
session is over, and which libraries it imported.

Each object that a fresh fork touches costs it a page fault, so channels are plain descriptors.
"""

# ruff: noqa: TID252
from __future__ import annotations

import functools
import json
import os
import sys
import traceback
from collections.abc import Callable
from typing import Any

from .reaping import adopt_orphans, has_children

READY = b"{}\n"


def serve(channel: int, answer: Callable[[Any], bytes], imports: ImportLog, keep: bool) -> None:
    """Answer one request or, with `keep`, all that come until a run leaves a process behind."""
    had_children = keep and has_children()
    if keep:
        adopt_orphans()
    write(channel, READY)
    files = None
    is_last = False
    while not is_last:
        request = json.loads(_read_line(channel))
        harness = request.get("harness")
        if harness:  # a version's files are sent once
            files = harness.get("files", files)
            harness["files"] = dict(files)
        reply = answer(request)
        is_last = not keep or (not had_children and has_children())
        write(channel, reply + b"\n" + encode([is_last, imports.take_libraries()]) + b"\n")


def call(function: Callable[[Any], Any], request: Any) -> bytes:
    """Call the user's function, and give the reply."""
    try:
        is_plain = request.get("plain")
        answer = _call_with_input(function, request["case"]["input"]) if is_plain else function(request)
        if hasattr(type(answer), "__await__"):
            answer = _loop().run_until_complete(answer)
        if is_plain:
            answer = {"output": _part_of(answer, request["output"])}
    except BaseException as error:
        frames = error.__traceback__ and error.__traceback__.tb_next
        return b"!" + encode("".join(traceback.format_exception(type(error), error, frames)))
    try:
        return b"=" + encode(answer)
    except (TypeError, ValueError, RecursionError) as error:
        return b"?" + encode(str(error)[:500])


def _call_with_input(function: Callable[..., Any], value: Any) -> Any:
    """An object's fields are passed by name where they are the function's parameters."""
    if isinstance(value, dict):
        import inspect

        if value and value.keys() <= inspect.signature(function).parameters.keys():
            return function(**value)
    return function(value)


def _part_of(answer: Any, path: str | None) -> Any:
    for name in path.split(".") if path else ():
        answer = answer[name] if isinstance(answer, dict) else getattr(answer, name)
    return answer


def report(channel: int, **fields: object) -> None:
    """Send the worker a report, as one line of JSON."""
    write(channel, encode(fields) + b"\n")


def write(channel: int, data: bytes) -> None:
    """Write all of `data`."""
    while data:
        data = data[os.write(channel, data) :]


def encode(value: object) -> bytes:
    """A value as JSON, with common types that are no JSON made plain."""
    return _encoder.encode(value).encode(errors="replace")


class ImportLog:
    """Notes the libraries that are imported, so that a template can import them once for all later runs."""

    def __init__(self) -> None:
        self._names: list[str] = []
        self._environment = dict(os.environ)
        sys.meta_path.insert(0, self)

    def restart(self) -> None:
        """Forget what was imported so far."""
        self._names.clear()
        self._environment = dict(os.environ)

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        """Note an import, and leave it to the other finders."""
        # A library that a run imports under variables of its own may depend on them.
        if os.environ == self._environment:
            self._names.append(name)

    def take_libraries(self) -> list[str]:
        """The installed modules that were imported since this was last called."""
        names = [name for name in self._names if _is_installed(name)]
        self._names.clear()
        return names


def _is_installed(name: str) -> bool:
    file = str(getattr(sys.modules.get(name), "__dict__", {}).get("__file__"))
    return file.startswith((f"{sys.prefix}/lib", f"{sys.base_prefix}/lib"))


def _read_line(channel: int) -> str:
    """Read a request, of which only one is ever on its way. Exit if the worker has let go."""
    chunks = [b""]
    while not chunks[-1].endswith(b"\n"):
        chunks.append(os.read(channel, 2**16))
        if not chunks[-1]:
            os._exit(0)
    return b"".join(chunks).decode()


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
