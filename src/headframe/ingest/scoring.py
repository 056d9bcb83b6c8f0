"""Opening data that should be like the training data: a test set, or the input of a scoring run."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from headframe.infra.location import Location
from headframe.infra.mapreduce import Engine
from headframe.ingest.conform import find_name
from headframe.ingest.survey import SurveyColumns, add_censuses
from headframe.ingest.table import Table, open_table
from headframe.schemas.errors import HeadframeError
from headframe.schemas.source import Source

_HEADERLESS_LAYOUTS = [("feature", "ignored", "target"), ("feature", "ignored"), ("feature",)]


def open_for_scoring(
    path: str, columns: Sequence[Mapping[str, Any]], source: Source, engine: Engine, scratch: Location
) -> Table:
    """Keep every column, in one type that loses none of its values. `columns` and `source` are from the manifest."""
    table = open_like(path, columns, source)
    features = {find_name(column["name"], table.names): column for column in columns if column["role"] == "feature"}
    words = {
        name for name, column in features.items() if column["source_type"] == "text" and column["kind"] != "numeric"
    }
    # A stated type stands, unless another file may hold wider values.
    stated = {
        name: kind
        for name, kind in table.declared.items()
        if len(table.files) == 1 or not (pa.types.is_null(kind) or kind == pa.int64())
    }
    censuses = {name: table.census(name) for name in table.names if name not in stated and name not in words}
    # Text in the first rows is text for good. Any other type may widen further down.
    likely = {
        name: each.lossless_type for name, each in censuses.items() if not (each.words > each.booleans or each.codes)
    }
    if likely and not table.head_is_all:
        config = pa.schema(likely.items()).empty_table()
        censuses |= add_censuses(engine.run(SurveyColumns, config, table.parts, scratch / "survey", 1).pairs)
    types = {name: stated.get(name, pa.string()) for name in table.names}
    for name, census in censuses.items():
        types[name] = census.lossless_type
        if types[name] == pa.string() and name in features and features[name]["kind"] == "numeric":
            # Reading it as numbers reports the stray word with its line.
            types[name] = pa.float64()
    return table.with_types(types)


def open_like(data: Any, columns: Sequence[Mapping[str, Any]], source: Source) -> Table:
    """Open more data of the kind that a model trained on. Without a header, it takes the training names."""
    names = [column["name"] for column in columns]
    # How the training file was saved says nothing about this one, but what its values mean does.
    settings = Source(
        path=source.path,
        missing=source.missing,
        decimal=source.decimal,
        encoding=source.encoding,
        sheet=source.sheet,
        features=[column["name"] for column in columns if column["role"] != "ignored"],
    )
    table = open_table(data, settings, like=names, header=False)
    if table.has_header:
        return table
    layouts = [[column["name"] for column in columns if column["role"] in roles] for roles in _HEADERLESS_LAYOUTS]
    fitting = next((layout for layout in layouts if len(layout) == len(table.names)), None)
    if fitting is None:
        raise HeadframeError(
            f"{table.files[0].location} has no header and {len(table.names)} columns, but the training data had "
            f"{len(names)}. Give it the same columns, with or without the target, or a header that names them."
        )
    return table.with_names(fitting)
