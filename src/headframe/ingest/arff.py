"""ARFF and KEEL: delimited rows whose columns are declared above an `@data` line."""

import re
from dataclasses import replace

import pyarrow as pa

from headframe.ingest.dialect import find_dialect
from headframe.ingest.header import Layout
from headframe.schemas.errors import HeadframeError

_ATTRIBUTE = re.compile(r"""(?i)\s*@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))\s*(\{|\w+)""")
_TYPES = {"{": pa.string(), "string": pa.string(), "date": pa.string()}


def is_arff(head: bytes) -> bool:
    return re.match(rb"(?i)(\s++|%[^\n]*+)*+@(relation|attribute)\s", head) is not None


def read_arff(head: bytes, delimiter: str | None) -> tuple[Layout, dict[str, pa.DataType]]:
    """The layout, and the declared type of each column."""
    data = re.search(rb"(?im)^[ \t]*@data[^\n]*\n", head)
    if data is None:
        raise HeadframeError("it declares ARFF columns, but no @data line follows them. Have it delivered again.")
    above, rows = head[: data.end()], re.sub(rb"(?m)^%.*\n", b"", head[data.end() :])
    if rows.lstrip().startswith(b"{"):
        raise HeadframeError("it is sparse ARFF. Save it as ordinary ARFF or as CSV.")
    attributes = [found for line in above.decode(errors="replace").splitlines() if (found := _ATTRIBUTE.match(line))]
    names = [found[1] or found[2] or found[3] for found in attributes]
    types = [_TYPES.get(found[4].lower(), pa.float64()) for found in attributes]
    dialect = find_dialect(rows, delimiter or ("," if b"," in rows else None), '"' if b'"' in rows else "'")
    dialect = replace(dialect, escape="\\" if b"\\" in rows else None, comment="%")
    return Layout(dialect, names, len(names), above.count(b"\n"), True), dict(zip(names, types, strict=True))
