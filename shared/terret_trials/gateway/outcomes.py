"""Telling whose failure a provider's error is: the provider's, the project's or the harness's own."""

import re
from typing import Literal

Outcome = Literal["answered", "refused", "outage", "misconfigured", "capped"]
"""How a call ended.

`refused` is the harness's own failure, such as a prompt that is too long or that a filter stops.
`misconfigured` is the project's, such as a wrong key. `capped` means that the budget could not cover it.
"""

FAILED_FINISHES = ("error", "failed", "network_error", "insufficient_system_resource")
"""With the status 200, from OpenRouter, OpenAI's Responses, Z.ai and DeepSeek."""
SPENT_QUOTA = re.compile(r"insufficient_quota|credit balance is too low|billing_hard_limit|usage limits")
REFUSED_PROMPT = re.compile(
    r"content_filter|content_policy|invalid_prompt|context_length_exceeded|flagged|Request too large"
)
TOO_MUCH_OUTPUT = re.compile(rb"max_?\w*tokens|maximum context", re.IGNORECASE)
"""In the error for a limit on output that the model does not allow."""
WRONG_KEY = re.compile(r"API_KEY_INVALID|Incorrect API key")
"""Gemini and xAI say so with the status 400."""
NO_SUCH_ROUTE = re.compile(
    r'^\s*(<|$|(404:? )?(page )?not found\s*$)|"detail":\s*"Not Found"|Invalid URL', re.IGNORECASE
)
"""A web server's own 404, and not the one for an unknown model, which a harness may have named."""


def error_outcome(status: int, error: str) -> Outcome:
    """The outcome of a call that got an error. A stream that fails midway has the status 200."""
    if REFUSED_PROMPT.search(error):
        return "refused"
    if status in (200, 408, 409, 429) or status >= 500 or SPENT_QUOTA.search(error):
        return "outage"
    if status < 400 or status in (401, 402, 403, 407) or WRONG_KEY.search(error):
        return "misconfigured"
    if status == 405 or (status == 404 and NO_SUCH_ROUTE.search(error)):
        return "misconfigured"
    return "refused"


def is_rate_limit(status: int, error: str) -> bool:
    """Whether the same call would be taken a little later."""
    return status == 429 and not SPENT_QUOTA.search(error) and not REFUSED_PROMPT.search(error)
