"""The thread on which a client polls or sends."""

import logging
import threading
from collections.abc import Callable

from terret.errors import TerretError

logger = logging.getLogger("terret.client")


class BackgroundLoop:
    """Repeats a step on a thread of its own. No failure of it reaches the agent, and each is logged once."""

    def __init__(self, step: Callable[[], object], every_s: float) -> None:
        self._step = step
        self._every_s = every_s
        self._thread: threading.Thread | None = None
        self._starting = threading.Lock()
        self._woken = threading.Event()
        self._stopped = threading.Event()

    def start(self) -> None:
        """Start the thread unless it runs. That also brings it back in a forked process."""
        with self._starting:
            if not (self._thread and self._thread.is_alive()):
                self._stopped.clear()
                self._thread = threading.Thread(target=self._repeat, name="terret", daemon=True)
                self._thread.start()

    def wake(self) -> None:
        """Take the next step now."""
        self.start()
        self._woken.set()

    def stop(self) -> None:
        """End the thread after its current step."""
        self._stopped.set()
        self._woken.set()

    def _repeat(self) -> None:
        last_error = ""
        while True:
            self._woken.wait(self._every_s)
            self._woken.clear()
            if self._stopped.is_set():
                return
            try:
                self._step()
                last_error = ""
            except Exception as error:
                if str(error) != last_error:
                    last_error = str(error)
                    logger.warning("%s Trying again.", error, exc_info=not isinstance(error, TerretError))
                self._stopped.wait(self._every_s)  # however often it is woken meanwhile
                self._woken.set()
