"""What an algorithm's `picture` module is given, and the charts that it may ask the report to draw.

A `picture.py` defines `picture(trained: Trained) -> Iterable[Chart]`. All text is plain: the report escapes it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from headframe.core.dataset import Column
from headframe.schemas.metrics import Metric, Part


@dataclass(frozen=True)
class Trained:
    model: Any
    tables: dict[str, pa.Table]
    """Those under the version's `model/` folder."""
    part: Part
    """The evaluation rows: test rows if any were held out."""
    metrics: list[Metric]
    """On the evaluation rows, with the model's summary."""
    sample: pa.Table
    """A uniform sample of the staged rows."""
    target: Column | None

    def by_label(self, metric: str) -> dict[str, float]:
        return {row.label: row.value for row in self.metrics if row.metric == metric and row.label is not None}


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str = ""


@dataclass(frozen=True)
class Series:
    x: Sequence[float] | np.ndarray
    y: Sequence[float] | np.ndarray
    style: Literal["line", "thin", "area", "dots", "cloud"] = "line"
    """An area is the polygon of its points; a cloud is many faint dots."""
    colour: int = 0
    name: str = ""
    """Shown in the legend, once per name."""


@dataclass(frozen=True, kw_only=True)
class Plot(Chart):
    series: list[Series]
    x_label: str = ""
    y_label: str = ""


@dataclass(frozen=True, kw_only=True)
class Gallery(Chart):
    """Small charts side by side."""

    charts: list[Chart]


@dataclass(frozen=True)
class Bar:
    label: str
    parts: Sequence[float]
    """Stacked from the left, in the colours of the legend."""
    text: str


@dataclass(frozen=True, kw_only=True)
class Bars(Chart):
    bars: list[Bar]
    legend: Sequence[str] = ()
    """What each part stands for. Of several, the last is drawn in grey."""


@dataclass(frozen=True, kw_only=True)
class Listing(Chart):
    header: Sequence[str]
    rows: Sequence[Sequence[str | float | None]]
    gauge: str | None = None
    """The column whose numbers are also drawn as bars."""
