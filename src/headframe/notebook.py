"""What notebooks need: training on a frame in memory, and a report inline."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from headframe.infra.location import Location
from headframe.ingest.scoring import as_table
from headframe.schemas.errors import HeadframeError

GROUP_ROWS = 1 << 17
"""Tasks divide a Parquet file at its row groups."""


@contextmanager
def as_file(frame: Any) -> Iterator[str]:
    """The path of a temporary copy, so that a frame is read exactly as a file is."""
    # pandas keeps a column out of sight once it is the index.
    if hasattr(frame, "iloc") and (hidden := [name for name in frame.index.names if name and name not in frame]):
        frame = frame.reset_index(hidden)
    with TemporaryDirectory(prefix="headframe-") as folder:
        path = str(Path(folder, "frame.parquet"))
        try:
            pq.write_table(as_table(frame), path, row_group_size=GROUP_ROWS)
        except pa.ArrowException as error:
            raise HeadframeError(f"The frame has a column that Parquet cannot hold: {error}") from None
        try:
            yield path
        except HeadframeError as error:
            error.args = (str(error).replace(path, "the frame"),)
            raise


def inline_report(version: Location) -> str | None:
    """In a frame of its own, so that its styles and the notebook's stay apart. None if the version is gone."""
    try:
        page = (version / "report.html").read_bytes().decode()
    except (HeadframeError, OSError):
        return None
    quoted = page.replace("&", "&amp;").replace('"', "&quot;")
    style = "width: 100%; height: 720px; border: 0; resize: vertical"
    return f'<iframe title="Headframe report" sandbox style="{style}" srcdoc="{quoted}"></iframe>'
