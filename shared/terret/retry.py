"""The one way to try something again: exponential backoff with jitter, by stamina."""

from collections.abc import AsyncIterator, Callable, Iterator
from typing import Protocol

import stamina

Retried = type[Exception] | tuple[type[Exception], ...] | Callable[[Exception], bool | float]
"""The errors to try again after. A function may give the seconds to wait, as for `Retry-After`."""


class Attempts(Protocol):
    """Attempts to loop over, in plain or in async code."""

    def __iter__(self) -> Iterator[stamina.Attempt]: ...

    def __aiter__(self) -> AsyncIterator[stamina.Attempt]: ...


def retrying(
    on: Retried,
    *,
    attempts: int | None = None,
    timeout_s: float | None = None,
    first_wait_s: float = 0.05,
    longest_wait_s: float = 5.0,
) -> Attempts:
    """Attempts until one succeeds. Past `attempts` or `timeout_s`, the last error is raised.

    async for attempt in retrying(Unavailable, attempts=4):
        with attempt:
            reply = await ask()
    """

    def should_retry(error: BaseException) -> bool | float:
        if isinstance(on, type | tuple):
            return isinstance(error, on)
        return isinstance(error, Exception) and on(error)  # a cancellation is never tried again

    return stamina.retry_context(
        should_retry,
        attempts=attempts,
        timeout=timeout_s,
        wait_initial=first_wait_s,
        wait_max=longest_wait_s,
        wait_jitter=first_wait_s,
    )


def silence_retry_logs() -> None:
    """Stop stamina from logging each error, whose text may quote a case or a user. It is process-wide."""
    stamina.instrumentation.set_on_retry_hooks([])
