"""Ending every process that a run started, however it detached itself."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import sys
import threading
from pathlib import Path

IS_LINUX = sys.platform == "linux"
SET_DUMPABLE = 4
SET_CHILD_SUBREAPER = 36

_prctl = ctypes.CDLL(None).prctl if IS_LINUX else lambda *_: 0


def adopt_orphans() -> None:
    """Become a subreaper: a descendant whose parent ends becomes this process's child."""
    _prctl(SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def allow_tracing(allowed: bool) -> None:
    """Say whether the user's other processes may read and write this one's memory."""
    _prctl(SET_DUMPABLE, int(allowed), 0, 0, 0)


def has_children() -> bool:
    """Whether a child of this process is still running. Those that have ended are reaped."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def wait_for(child: int) -> int:
    """Wait for a child, reaping orphans meanwhile. Gives its exit status, or minus its fatal signal."""
    while True:
        ended, status = os.wait()
        if ended == child:
            return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


def end_descendants() -> None:
    """Kill this subreaper's children, then those that it inherits from them, until none is left."""
    while IS_LINUX and has_children():
        children = [pid for pid in _processes() if _parent(pid) == os.getpid()]
        if not children:  # /proc hides them
            return
        for child in children:
            os.kill(child, signal.SIGKILL)
        for child in children:
            os.waitpid(child, 0)


def supervise(template: int) -> int:
    """Wait until the template ends or the worker closes standard input, then end every descendant."""

    def watch_worker() -> None:
        os.read(0, 1)
        with contextlib.suppress(ProcessLookupError):
            os.kill(template, signal.SIGKILL)

    allow_tracing(False)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=watch_worker, daemon=True).start()
    status = wait_for(template)
    if IS_LINUX:
        end_descendants()
    else:
        _end_session()
    return status if status >= 0 else 128 - status


def _end_session() -> None:
    """Kill the other processes of this one's session, which is all that can be found with no subreaper."""
    for pid in _processes():
        with contextlib.suppress(OSError):
            if pid != os.getpid() and os.getsid(pid) == os.getpid():
                os.kill(pid, signal.SIGKILL)


def _processes() -> list[int]:
    if IS_LINUX:
        return [int(path.name) for path in Path("/proc").iterdir() if path.name.isdigit()]
    with os.popen("/bin/ps -A -o pid=") as listing:
        return [int(line) for line in listing]


def _parent(pid: int) -> int | None:
    try:
        after_name = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2]
        return int(after_name.split()[1])
    except (OSError, IndexError):
        return None
