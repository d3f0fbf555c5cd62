"""Geometry for the charts that templates draw. Places are in percent, so text keeps its size on a phone."""

import math
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Axis:
    """A range of values, and where in it the ticks are."""

    low: float
    high: float
    ticks: list[float]
    logarithmic: bool = False

    def at(self, value: float) -> float:
        """How far along the axis a value lies. One beyond the axis is drawn at its end."""
        scale = math.log if self.logarithmic else float
        clamped = min(max(value, self.low), self.high)
        share = (scale(clamped) - scale(self.low)) / (scale(self.high) - scale(self.low))
        return round(100 * share, 2)

    def down(self, value: float) -> float:
        """The same place, counted from the top."""
        return round(100 - self.at(value), 2)


def linear(values: Iterable[float | None], least_step: float = 0.01, start: float = 0) -> Axis:
    """An axis with round ticks that take in `start` and all the values."""
    known = [start, *(value for value in values if value is not None)]
    rough = max((max(known) - min(known)) / 5, least_step)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first = math.floor(min(known) / step)
    last = max(math.ceil(max(known) / step), first + 1)
    return Axis(first * step, last * step, [index * step for index in range(first, last + 1)])


def logarithmic(top: float) -> Axis:
    """A logarithmic axis from a tenth to a little past `top`."""
    high = 3 * max(top, 1)
    powers = range(-1, math.floor(math.log10(high)) + 1)
    stride = math.ceil(len(powers) / 6)
    return Axis(0.1, high, [10.0**power for power in powers[::stride]], logarithmic=True)


def line(across: Axis, up: Axis, xs: Iterable[float], ys: Iterable[float]) -> str:
    """The points of an SVG polyline."""
    return " ".join(f"{across.at(x)},{up.down(y)}" for x, y in zip(xs, ys, strict=True))
