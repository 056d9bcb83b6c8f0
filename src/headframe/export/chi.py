"""A compact Chi in SQL. It adds in the model's own order and precision, so that even a near tie falls the same way."""

import math
from functools import cache, partial

import numpy as np
from sqlglot import exp

from headframe.export.inputs import Inputs
from headframe.export.query import call, case, check_size, double, in_order
from headframe.ingest.sql.parsing import Node
from headframe.mr_tasks.chi.compact.labels import Label
from headframe.mr_tasks.chi.compact.model import CompactModel


def chi_prediction(model: CompactModel, inputs: Inputs) -> Node:
    listed = sum(len(label.categories) for label in {label for rule in model.antecedents for label in rule})
    check_size(int(np.count_nonzero(model.weights)) + listed, "Lower params.max_rules")
    define = inputs.query.define
    label_of = cache(lambda label: define("label", _single(_membership(label, inputs))))
    matches = [define("rule", in_order(exp.Mul, list(map(label_of, rule)))) for rule in model.antecedents]
    scores = []
    for weights, bias in zip(model.weights, model.bias, strict=True):
        terms = [_single(double(weight)) * match for weight, match in zip(weights, matches, strict=True) if weight]
        scores.append(define("score", exp.cast(in_order(exp.Add, [*terms, _single(double(bias))]), "DOUBLE")))

    decision, costs = model.decision, np.log(model.decision.weights)
    costed: list[Node] = (
        [score + double(cost) for score, cost in zip(scores, costs, strict=True)] if decision.is_weighted else scores
    )
    class_at = partial(_class, model)
    if decision.threshold is None or decision.positive is None:
        return _likeliest(costed, list(map(class_at, range(len(costed)))), inputs)
    others = [place for place in range(len(scores)) if place != decision.positive]
    # The probability is 1 / (1 + the odds against). Each odds is capped, so that none overflows.
    odds = [call("EXP", call("LEAST", scores[place] - scores[decision.positive], double(700))) for place in others]
    is_found = in_order(exp.Add, odds) <= double(1 / decision.threshold - 1)
    rival = _likeliest([costed[place] for place in others], list(map(class_at, others)), inputs)
    return case([(is_found, class_at(decision.positive))], rival)


def _membership(label: Label, inputs: Inputs) -> Node:
    name, one, zero = label.column.name, double(1), double(0)
    if not label.corners:
        named = [inputs.is_among(name, label.categories)] if label.categories else []
        named += [inputs.is_missing(name)] if label.missing or label.column.kind == "numeric" else []
        return case([(each, zero if label.negated else one) for each in named], one if label.negated else zero)
    x, (a, b, c, d) = inputs.number(name), label.corners
    branches = [(inputs.is_missing(name), zero)]
    if math.isfinite(b):
        branches += [(x <= double(a), zero), (x < double(b), (x - double(a)) * double(1 / (b - a)))]
    if math.isfinite(c):
        branches += [(x >= double(d), zero), (x > double(c), (double(d) - x) * double(1 / (d - c)))]
    return case(branches, one)


def _likeliest(scores: list[Node], classes: list[Node], inputs: Inputs) -> Node:
    """Of equals, the first."""
    if len(scores) == 1:
        return classes[0]
    highest = inputs.query.define("highest", call("GREATEST", *scores))
    return case([(score >= highest, name) for score, name in zip(scores[:-1], classes, strict=False)], classes[-1])


def _class(model: CompactModel, place: int) -> Node:
    """In the type that the target had."""
    name = model.classes[place]
    match model.target.source_type:
        case "integer":
            return exp.cast(exp.Literal.number(int(name)), "BIGINT")
        case "float":
            return double(float(name))
        case "boolean":
            return exp.Boolean(this=name == "true")
    return exp.Literal.string(name)


def _single(value: Node) -> Node:
    return exp.cast(value, "FLOAT")
