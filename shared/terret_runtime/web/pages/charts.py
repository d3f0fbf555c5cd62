"""Geometry for the charts that templates draw. Places are in percent, so text keeps its size on a phone."""

import math
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: list[float]
    logarithmic: bool = False

    def at(self, value: float) -> float:
        """A value beyond the axis is drawn at its end."""
        ends = (self.low, self.high, min(max(value, self.low), self.high))
        low, high, value = map(math.log, ends) if self.logarithmic else ends
        return round(100 * (value - low) / (high - low), 2)

    def down(self, value: float) -> float:
        return round(100 - self.at(value), 2)


def linear(values: Iterable[float | None], least_step: float = 0.01, start: float = 0) -> Axis:
    """Round ticks that take in `start` and all the values."""
    known = [start, *(value for value in values if value is not None)]
    rough = max((max(known) - min(known)) / 5, least_step)
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first = math.floor(min(known) / step)
    last = max(math.ceil(max(known) / step), first + 1)
    return Axis(first * step, last * step, [index * step for index in range(first, last + 1)])


def logarithmic(top: float) -> Axis:
    """From a tenth to a little past `top`."""
    powers = range(-1, math.floor(math.log10(high := 3 * max(top, 1))) + 1)
    return Axis(0.1, high, [10.0**power for power in powers[:: math.ceil(len(powers) / 6)]], True)


def line(across: Axis, up: Axis, xs: Iterable[float], ys: Iterable[float]) -> str:
    return " ".join(f"{across.at(x)},{up.down(y)}" for x, y in zip(xs, ys, strict=True))
