"""The types of fields that several bodies have."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field


def _check_digest(text: str) -> str:
    digest = text.strip().lower()
    if not re.fullmatch("[0-9a-f]{6,64}", digest):
        raise ValueError("name a version by its digest, or by the first six or more characters of that")
    return digest


MAX_TEXT = 4_000

Text = Annotated[str, Field(max_length=MAX_TEXT)]
RequiredText = Annotated[Text, Field(pattern=r"\S")]
Digest = Annotated[str, AfterValidator(_check_digest)]
"""A version's digest, or its start."""
