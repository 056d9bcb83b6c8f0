"""A version's `report.html`: one file, with no script and nothing from outside."""

from headframe.report.page import render

__all__ = ["render"]
