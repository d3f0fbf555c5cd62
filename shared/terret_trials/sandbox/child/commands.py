"""Making a run of a `command`. This file alone runs only on Terret's own Python."""

# ruff: noqa: TID252
from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import threading
from io import BufferedReader, BufferedWriter
from typing import Any

from .reaping import IS_LINUX, end_descendants, wait_for


def run_command(request: dict[str, Any]) -> bytes:
    """Run a command to its end, end whatever it started, and give the reply: its output's last line.

    The output of a `plain` one is sent whole, as a JSON string.
    """
    pipe = subprocess.PIPE
    try:
        process = subprocess.Popen(
            request["argv"], stdin=pipe, stdout=pipe, cwd=request["cwd"], process_group=0
        )
    except OSError as error:
        return f"${error.errno}".encode()
    output = bytearray()
    reader = threading.Thread(target=_keep_end, args=(process.stdout, output, request["limit"]), daemon=True)
    writer = threading.Thread(target=_write, args=(process.stdin, request["input"]), daemon=True)
    reader.start()
    writer.start()
    process.returncode = wait_for(process.pid)
    with contextlib.suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL)
    end_descendants()
    reader.join(None if IS_LINUX else 2)  # with no subreaper, a daemon may hold the pipe open
    if process.returncode:
        return f"#{process.returncode}".encode()
    if request["plain"]:
        return b"=" + json.dumps(output.decode(errors="replace").strip(), ensure_ascii=False).encode()
    return b"=" + bytes(output).rstrip().rpartition(b"\n")[2].rpartition(b"\r")[2]


def _keep_end(pipe: BufferedReader, output: bytearray, limit: int) -> None:
    with pipe:
        for chunk in iter(pipe.read1, b""):
            output += chunk
            del output[:-limit]


def _write(pipe: BufferedWriter, text: str) -> None:
    with contextlib.suppress(BrokenPipeError), pipe:
        pipe.write(text.encode())
