"""Workbooks, which become CSV so that title rows, headers and types are found in one place."""

import csv
import io

from headframe.ingest.files import SourceFile, in_memory
from headframe.ingest.formats.text import TextRange
from headframe.ingest.limits import MAX_WORKBOOK_BYTES
from headframe.schemas.errors import HeadframeError, suggest


def read_sheet(file: SourceFile, name: str | None, decimal: str | None) -> TextRange:
    from python_calamine import CalamineError, CalamineWorkbook

    if file.size > MAX_WORKBOOK_BYTES:
        raise HeadframeError(
            f"{file.location} is over the limit of {MAX_WORKBOOK_BYTES >> 20} MiB for a workbook or zip archive. "
            "Save it as CSV, plain or gzipped."
        )
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(file.location.read_bytes()))
        if name is not None and name not in workbook.sheet_names:
            raise HeadframeError(f"{file.location} has no sheet {name!r}. {suggest(name, workbook.sheet_names)}")
        names = [name] if name else workbook.sheet_names
        sheets = list(map(workbook.get_sheet_by_name, names))
    except CalamineError as error:
        raise HeadframeError(
            f"{file.location} is not a readable workbook ({error}). If it is a zip archive, unpack it; "
            "if it has a password, save it without one."
        ) from error
    tables = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1]
    if len(tables) > 1:
        raise HeadframeError(
            f"{file.location} has a table on each of the sheets {', '.join(sheet.name for sheet in tables)}. "
            "Choose one with source.sheet."
        )
    text = io.StringIO()
    rows = (tables or sheets)[0].to_python(skip_empty_area=False)
    csv.writer(text, lineterminator="\n").writerows([_cell(value, decimal) for value in row] for row in rows)
    return TextRange(in_memory(file, text.getvalue().encode()), encoding="utf-8", is_sheet=True)


def _cell(value: object, decimal: str | None) -> object:
    """A workbook holds every number as a float, and a line break in a cell would put the row numbers out."""
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < 1e15 else str(value).replace(".", decimal or ".")
    return value.replace("\n", " ") if isinstance(value, str) else value
