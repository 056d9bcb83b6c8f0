"""What the user should hear about how the source was read."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headframe.core.profiles import Profiles
from headframe.ingest.spec import ReadSpec
from headframe.ingest.sql.expression import needed_for, sources_of
from headframe.ingest.sql.rows import SqlAccount
from headframe.steps.stage.holdout import GROUP, Holdout

MANY_CATEGORIES = 1_000


def notes_on_columns(spec: ReadSpec, profiles: Profiles) -> Iterator[str]:
    unused = [column for column in spec.columns if column.name not in sources_of(spec.expressions)]
    if left_out := [f"{column.name!r} ({column.reason})" for column in unused if column.is_left_out]:
        yield f"Left out {', '.join(left_out)}. To use one, list it under source.categorical or source.numeric."
    for name, profile in profiles.items():
        if len(profile.categories) > MANY_CATEGORIES and not profile.lengths:
            yield f"{name!r} has {len(profile.categories):,} categories. If it is an id, ignore it."
        yield from _similar_spellings(name, profile.categories)


def notes_on_sql(spec: ReadSpec, account: SqlAccount) -> Iterator[str]:
    if spec.source.where is not None:
        yield f"source.where left out {account.filtered:,} rows."
    yield from account.notes()
    behind = needed_for(spec.expressions, spec.find([spec.source.target]))
    if features := [name for name in sources_of(behind) if spec.column(name).role == "feature"]:
        yield (
            f"The target is derived from {', '.join(map(repr, features))}, which the model also learns from. "
            "List under source.ignore whatever is not known before the target is."
        )


def notes_on_holdout(holdout: Holdout, spec: ReadSpec, pending: int) -> Iterator[str]:
    if 0 < holdout.group_rows < math.inf:
        yield (
            f"Rows are grouped by {spec.extras[GROUP].name!r}, whose values repeat: each group is on one side of the "
            "test. To change that, set evaluate.group to another column, or to false."
        )
    if holdout.deliveries > 1:
        yield f"Every row comes {holdout.deliveries} times. Its copies are on one side of the test."
    if holdout.evaluation.time is not None and holdout.cutoff is None:
        yield f"All the rows have one value of {holdout.evaluation.time!r}, so the test rows are drawn at random."
    if pending:
        yield f"Left out {pending:,} of the newest rows, which have no target yet."


def _similar_spellings(column: str, values: Iterable[str]) -> Iterator[str]:
    """`ab1` and `AB1` may be two products, so spellings are never merged."""
    names = pa.array(values, pa.string())
    folded = pc.replace_substring_regex(pc.utf8_lower(pc.utf8_normalize(names, "NFKC")), r"\.0*$", "")
    group = folded.dictionary_encode().indices.to_numpy()
    if len(repeated := np.flatnonzero(np.bincount(group) > 1)):
        example = " and ".join(map(repr, names.filter(group == repeated[0]).to_pylist()[:2]))
        yield (
            f"In {column!r}, {len(repeated):,} value(s) have spellings that differ only in letter case or a final "
            f"point, such as {example}. Each spelling counts on its own. "
            "If they are one, spell them alike in the source."
        )
