"""Takes the secrets out of feedback, before it is stored."""

import msgspec

from terret.feedback import Feedback
from terret_trials.redaction import redact

TEXT_FIELDS = ("text", "before", "after", "suggested", "sent", "options")
IDS = ("id", "source", "agent", "user", "task_id", "harness")
MAX_DEPTH = 8


def redact_feedback(feedback: Feedback) -> Feedback:
    """The feedback with no secret in any of its texts."""
    changes: dict[str, str | list[str]] = {}
    for field in TEXT_FIELDS:
        match getattr(feedback, field, None):
            case str(text):
                changes[field] = redact(text)
            case list(texts):
                changes[field] = [redact(text) for text in texts]
    return msgspec.structs.replace(feedback, **changes)


def redact_json(value: object, depth: int = 0) -> object:
    """A message of unknown form with no secret in its texts. The ids that name it and its user stay."""
    if depth > MAX_DEPTH:
        return None
    match value:
        case str():
            return redact(value)
        case list():
            return [redact_json(item, depth + 1) for item in value]
        case dict():
            return {
                name: item if name in IDS else redact_json(item, depth + 1) for name, item in value.items()
            }
    return value
