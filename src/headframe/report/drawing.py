"""From numbers to what the templates print: text, and places on a plot."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from headframe.core.charts import Plot, Series

LARGEST = 1e300
"""Beyond this, the width of a range would overflow."""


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
        return np.round(start + (values - self.low) / (self.high - self.low) * (end - start), 1)

    def ticks(self, start: float, end: float) -> list[Tick]:
        values = [n * self.step for n in range(math.ceil(self.low / self.step), math.floor(self.high / self.step) + 1)]
        return [
            Tick(self.place(value, start, end), f"{value:,.12g}" if 1e-4 <= self.step < 1e7 else f"{value:.12g}")
            for value in values
        ]


class Mark(NamedTuple):
    series: Series
    points: list[tuple[float, float]]


class Canvas(NamedTuple):
    width: int
    height: int
    left: float
    right: float
    top: float
    bottom: float
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    marks: list[Mark]


def lay_out(plot: Plot, small: bool) -> Canvas:
    """Points that are missing or not finite are left out."""
    drawn = [np.array([series.x, series.y], float) for series in plot.series]
    drawn = [points[:, (np.abs(points) < LARGEST).all(axis=0)] for points in drawn]
    xs, ys = np.hstack([np.empty((2, 0)), *drawn])
    x, y = Axis.around(xs, 4 if small else 6), Axis.around(ys, 1 if small else 5)

    width, height = (240, 96) if small else (500, 270)
    top, bottom = 6, height - (38 if plot.x_label else 20)
    y_ticks = y.ticks(bottom, top)
    # Room for the longest label, at about seven pixels a character.
    left = 8 + 7 * max((len(tick.text) for tick in y_ticks), default=0) + (18 if plot.y_label else 0)
    right = width - 14
    x_ticks = x.ticks(left, right)
    crowding = sum(7 * len(tick.text) + 8 for tick in x_ticks) / (right - left)
    marks = [
        Mark(series, list(zip(x.place(points[0], left, right), y.place(points[1], bottom, top), strict=True)))
        for series, points in zip(plot.series, drawn, strict=True)
    ]
    return Canvas(width, height, left, right, top, bottom, x_ticks[:: max(1, math.ceil(crowding))], y_ticks, marks)
