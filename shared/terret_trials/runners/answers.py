"""What runners and scorers answer, and how that is read."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from terret.errors import explain
from terret.model import Score
from terret_trials.gateway.meter import running_meter
from terret_trials.runners.errors import Unusable
from terret_trials.runners.invokers import Invoker, Request

A = TypeVar("A", bound="Scored")
QUOTED_BYTES = 300


def _flag_as_number(value: object) -> object:
    return float(value) if isinstance(value, bool) else value


def _number_as_flag(value: object) -> object:
    return bool(value) if value in (0, 1) else value


class Scored(BaseModel):
    """A scorer's answer."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    score: Annotated[Score | None, BeforeValidator(_flag_as_number)] = None
    passed: Annotated[bool | None, BeforeValidator(_number_as_flag)] = None
    cost_usd: Annotated[float, Field(ge=0)] | None = None
    provider_failure: bool | None = None
    feedback: Any = None

    def given_score(self) -> float:
        """The score that the answer states, as `score` or as `passed`."""
        if self.score is None and self.passed is None:
            raise Unusable("its answer has neither `score` nor `passed`")
        return float(bool(self.passed)) if self.score is None else self.score


class Answer(Scored):
    """A runner's answer, which may score itself."""

    output: Any = None
    trace: Any = None
    cached: bool | None = None


async def invoke(invoker: Invoker, request: Request, kind: type[A]) -> A:
    """Make one call within the program's time limit, and read its answer as `kind`."""
    async with running_meter().time_limit(invoker.program.timeout_s):
        reply = await invoker.call(request)
    try:
        return kind.model_validate_json(reply)
    except ValidationError as error:
        example = '{"output": …}' if kind is Answer else '{"score": …}'
        is_about_a_field = bool(error.errors()[0]["loc"])
        cause = explain(error) if is_about_a_field else f"it must be one JSON object, such as {example}"
        opening = reply[:QUOTED_BYTES].decode(errors="replace")
        raise Unusable(f"its answer has the wrong shape ({cause})", opening) from None
