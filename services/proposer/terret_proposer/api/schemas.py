"""The query parameters that several routes share."""

from typing import Annotated

from fastapi import Query

Limit = Annotated[int, Query(ge=1, le=1_000)]
Count = Annotated[int, Query(ge=0, lt=2**31)]
