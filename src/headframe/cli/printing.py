"""Figures and columns for the terminal."""

from collections.abc import Iterable, Iterator, Mapping, Sequence


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f}" if float(value).is_integer() else f"{value:.6g}"


def metric_lines(metrics: Mapping[str, float | None]) -> Iterator[tuple[str, str]]:
    """Each metric's name and figure, with its baseline beside it."""
    for name, value in metrics.items():
        if not name.startswith("baseline_"):
            baseline = metrics.get(f"baseline_{name}")
            yield name, number(value) if baseline is None else f"{number(value):<11} baseline {number(baseline)}"


def print_columns(rows: Iterable[Sequence[str]]) -> None:
    lines = list(rows)
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())
