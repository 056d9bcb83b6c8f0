"""A curve in SQL. Its terms stay centred, since a high power in the data's own units would lose digits."""

from collections.abc import Iterator

from sqlglot import exp

from headframe.export.inputs import Inputs
from headframe.export.query import call, case, check_size, double, finite, in_order
from headframe.ingest.sql.parsing import Node
from headframe.mr_tasks.curve.model import CurveModel
from headframe.mr_tasks.curve.terms import Categorical, Numeric

CHAIN = 100
"""The most terms to add in a row, since engines limit the depth of an expression."""


def curve_prediction(model: CurveModel, inputs: Inputs) -> Node:
    design, link, define = model.curve.design, model.curve.link_at(model.parameters), inputs.query.define
    check_size(len(design.names), "Use fewer columns or categories")
    coefficients = iter(model.parameters.tolist())
    terms = [double(next(coefficients))] if design.intercept else []
    for predictor in design.predictors:
        own = [next(coefficients) for _ in predictor.names]
        terms += _powers(predictor, own, inputs) if isinstance(predictor, Numeric) else [_level(predictor, own, inputs)]
    sums = [exp.paren(in_order(exp.Add, terms[start : start + CHAIN])) for start in range(0, len(terms), CHAIN)]
    line = define("line", in_order(exp.Add, sums or [double(0)]))
    if link.shape == "exponential":
        line = define("curve", double(link.height) * call("EXP", line))
    elif link.shape != "identity":
        line = define("curve", double(link.height) / (double(1) + call("EXP", -line)))
    return finite(line)


def _powers(predictor: Numeric, coefficients: list[float], inputs: Inputs) -> Iterator[Node]:
    """Null where the transform cannot take the value, which makes the prediction null."""
    x = call("COALESCE", inputs.number(predictor.column.name), double(predictor.fill))
    if predictor.transform == "log":
        x = case([(x > 0, call("LN", x))])
    elif predictor.transform == "reciprocal":
        x = case([(x.neq(0), double(1) / x)])
    centred = inputs.query.define("centred", (x - double(predictor.centre)) / double(predictor.scale))
    for power, coefficient in enumerate(coefficients, 1):
        yield double(coefficient) * (call("POWER", centred, double(power)) if power > 1 else centred)


def _level(predictor: Categorical, coefficients: list[float], inputs: Inputs) -> Node:
    """The first category stands in for any that training never met."""
    name, (first, *others) = predictor.column.name, [0.0] * predictor.has_baseline + coefficients
    levels = [inputs.is_among(name, [category]) for category in predictor.categories]
    levels += [inputs.is_missing(name)] * predictor.has_missing
    return case(zip(levels[1:], map(double, others), strict=True), double(first))
