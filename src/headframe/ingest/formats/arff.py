"""ARFF and KEEL: delimited rows whose columns are declared above an `@data` line."""

import re

import pyarrow as pa

from headframe.ingest.formats.delimited import DelimitedReader
from headframe.ingest.formats.dialect import Dialect
from headframe.ingest.formats.reader import Layout, Reader, UnclearLayout
from headframe.ingest.formats.text import TextRange

_ATTRIBUTE = re.compile(r"""(?im)^\s*@attribute\s+(?:'([^']*)'|"([^"]*)"|([^\s{]+))\s*(\{|\w+)""")
_TYPES = dict.fromkeys(["{", "string", "date"], pa.dictionary(pa.int32(), pa.string()))


def is_arff(head: bytes) -> bool:
    return re.match(rb"(?i)(\s++|%[^\n]*+)*+@(relation|attribute)\s", head) is not None


def open_arff(text: TextRange, head: bytes, delimiter: str | None) -> Reader:
    data = re.search(rb"(?im)^[ \t]*@data[^\n]*\n", head)
    if data is None:
        raise UnclearLayout("it declares ARFF columns, but no @data line follows them. Have it delivered again.")
    above, rows = head[: data.end()], re.sub(rb"(?m)^%.*\n", b"", head[data.end() :])
    if rows.lstrip().startswith(b"{"):
        raise UnclearLayout("it is sparse ARFF. Save it as ordinary ARFF or as CSV.")
    attributes = _ATTRIBUTE.findall(above.decode(errors="replace"))
    declared = {"".join(name): _TYPES.get(kind.lower(), pa.int64()) for *name, kind in attributes}
    delimiter, quote = delimiter or ("," if b"," in rows else " "), '"' if b'"' in rows else "'"
    gap = r"[ \t]+" if delimiter == " " else f", +{quote}" if f", {quote}".encode() in rows else None
    dialect = Dialect(delimiter, quote, "\\" if b"\\" in rows else None, gap, "%")
    names = ["".join(name) for *name, _ in attributes]
    reader = DelimitedReader(text, Layout("arff", names, True, text.encoding, dialect, preamble=above))
    reader.declared = declared
    return reader
