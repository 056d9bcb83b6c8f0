"""From numbers to what the templates print: text, and places on a plot."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from headframe.core.charts import Plot, Series

LARGEST = 1e300
"""Beyond this, the width of a range would overflow."""
CHARACTER = 7.7
"""The width of a digit in pixels, in the widest usual font."""
NARROWEST = 240
"""A plot's width in pixels, on a phone or in a gallery."""


def number(value: float | None) -> str:
    """Whole numbers in full, others to four digits."""
    if value is None or math.isnan(value):
        return "\N{EN DASH}"
    if abs(value) < 1e15 and (abs(value) >= 1000 or value == int(value)):
        return f"{value:,.0f}"
    return f"{value:.4g}"


class Tick(NamedTuple):
    at: float
    text: str


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    step: float
    """Between ticks: 1, 2 or 5 times a power of ten."""

    @staticmethod
    def around(values: np.ndarray, ticks: int) -> "Axis":
        low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
        flat = high - low <= 1e-12 * max(abs(low), abs(high), 1e-280)
        margin = (abs(high) / 10 if abs(high) > 1e-280 else 1.0) if flat else (high - low) * 0.03
        rough = (high - low + 2 * margin) / ticks
        power = 10.0 ** math.floor(math.log10(rough))
        step = min((power * factor for factor in (1, 2, 5, 10)), key=lambda step: abs(math.log(step / rough)))
        whole = bool(np.all(values == np.round(values)))
        return Axis(low - margin, high + margin, max(step, 1) if whole else step)

    def place(self, values: Any, start: float, end: float) -> Any:
        return np.round(start + (values - self.low) / (self.high - self.low) * (end - start), 2)

    def ticks(self, start: float, end: float) -> list[Tick]:
        values = [n * self.step for n in range(math.ceil(self.low / self.step), math.floor(self.high / self.step) + 1)]
        return [Tick(self.place(value, start, end), self._text(value)) for value in values]

    def _text(self, value: float) -> str:
        for unit, size in (("T", 1e12), ("B", 1e9), ("M", 1e6)):
            if value and size / 10 <= self.step < size * 1e3 and max(-self.low, self.high) >= size:
                return f"{value / size:,.10g}{unit}"
        return f"{value:,.12g}"


class Mark(NamedTuple):
    series: Series
    points: list[tuple[float, float]]


class Canvas(NamedTuple):
    """Across, places are percentages, so that a plot fits any width while its text keeps its size. Down, pixels."""

    height: int
    left: float
    right: float
    """Margins for the labels, in pixels."""
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    marks: list[Mark]
    left_out: int
    """Points that are not finite."""


def lay_out(plot: Plot, small: bool) -> Canvas:
    given = [np.array([series.x, series.y], float) for series in plot.series]
    drawn = [points[:, (np.abs(points) < LARGEST).all(axis=0)] for points in given]
    xs, ys = np.hstack([np.empty((2, 0)), *drawn])
    x, y = Axis.around(xs, 4 if small else 6), Axis.around(ys, 1 if small else 5)

    height = 72 if small else 220
    x_ticks, y_ticks = x.ticks(0, 100), y.ticks(height, 0)
    x_label, y_label = (CHARACTER * max((len(tick.text) for tick in each), default=0) for each in (x_ticks, y_ticks))
    left, right = max(y_label + 8, x_label / 2), x_label / 2
    spacing = (NARROWEST - left - right) * x.step / (x.high - x.low)
    marks = [
        Mark(series, list(zip(x.place(points[0], 0, 100), y.place(points[1], height, 0), strict=True)))
        for series, points in zip(plot.series, drawn, strict=True)
    ]
    left_out = max((whole.shape[1] - some.shape[1] for whole, some in zip(given, drawn, strict=True)), default=0)
    every = max(1, math.ceil((x_label + 8) / max(spacing, 1)))
    # Counted from 0, where the axis has it.
    first = next((place for place, tick in enumerate(x_ticks) if tick.text == "0"), 0) % every
    return Canvas(height, left, right, x_ticks[first::every], y_ticks, marks, left_out)
