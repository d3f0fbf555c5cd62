"""The fields of the pages' forms."""

from typing import Annotated

from fastapi import Form
from pydantic import AfterValidator

from terret.api.gate.fields import MAX_TEXT, Text


def _as_typed(text: str) -> str:
    """The text with plain line breaks. A browser counts each as one character, and sends it as two."""
    text = text.replace("\r\n", "\n")
    if len(text) > MAX_TEXT:
        raise ValueError(f"it has {len(text):,} characters, and {MAX_TEXT:,} fit. Nothing was done.")
    return text


Reason = Annotated[str, AfterValidator(_as_typed), Form()]
Seen = Annotated[Text, Form()]
"""A revision or a version, as the form's page showed it."""
