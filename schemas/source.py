"""The job file's `source`: where the data is and which columns matter."""

import codecs
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, StrictFloat, StrictInt, StrictStr, field_validator, model_validator

from headframe.schemas.section import Section

ColumnRef = StrictInt | StrictStr
"""A column's name, or its position from 0 (-1 is the last)."""
_ONE_IS_A_LIST = BeforeValidator(lambda given: [given] if isinstance(given, str | int | float) else given)
ColumnRefs = Annotated[list[ColumnRef], _ONE_IS_A_LIST]
Sql = Annotated[StrictStr, Field(pattern=r"\S")]


class Reading(Section):
    """How files are read, in training and in scoring alike."""

    missing: Annotated[list[StrictStr | StrictInt | StrictFloat], _ONE_IS_A_LIST] = []
    """Values that mean missing, beside an empty field and `?`."""
    max_rejected: float = Field(0, ge=0)
    """How many rows may be rejected before the run fails: a count, or a share below 1."""
    header: bool | None = None
    """Whether the first row names the columns; needed only where the file leaves it ambiguous."""
    delimiter: str | None = Field(None, pattern=r"^[\x01\t -!#-~]$")
    """The character between fields; found by default."""
    quote: Literal['"', "'", "none"] | None = None
    """What encloses a field that holds the delimiter; none if quotes are ordinary characters."""
    escape: Literal["\\", "none"] | None = None
    """What makes the next character ordinary, as in Hive's ESCAPED BY; found by default."""
    date_format: str | None = None
    """How dates are written, as %d/%m/%Y; needed only where the dates leave it ambiguous."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark; needed only where the numbers leave it ambiguous."""
    encoding: str | None = None
    """The text encoding; needed only if it is not UTF-8, UTF-16 or Windows-1252."""
    sheet: StrictStr | None = None
    """The worksheet; needed only where several hold a table."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        if name is None:
            return None
        try:
            "".encode(name)
        except LookupError:
            raise ValueError(f"{name!r} is no text encoding. Use a name such as cp1251 or shift_jis.") from None
        return codecs.lookup(name).name


class Source(Reading):
    path: str
    """A file, folder or glob: a URI such as hdfs:// or s3a://, or a local path, relative to the job file."""
    target: ColumnRef | None = None
    """The column to predict."""
    features: ColumnRefs | None = Field(None, min_length=1)
    """The columns to learn from; by default, all but the target, ids, dates and free text."""
    ignore: ColumnRefs = []
    """Columns to leave out."""
    categorical: ColumnRefs = []
    """Columns to treat as categories, though they look like numbers, ids or dates."""
    numeric: ColumnRefs = []
    """Columns to treat as numbers, though they look like text or ids."""
    basket: ColumnRef | None = None
    """With `item`: the column naming each row's basket."""
    item: ColumnRef | None = None
    """With `basket`: the column holding each row's item."""
    item_label: ColumnRef | None = None
    """With `basket` and `item`: the column holding each item's readable name."""
    where: Sql | None = None
    """SQL on one row: train only on the rows for which it is true."""
    derive: dict[Annotated[StrictStr, Field(pattern=r"\S")], Sql] = {}
    """New columns, each from SQL on one row. They are computed again in scoring."""

    @property
    def has_sql(self) -> bool:
        return bool(self.derive) or self.where is not None

    @model_validator(mode="after")
    def _basket_with_item(self) -> Self:
        if self.basket is not None and self.item is None:
            raise ValueError("basket needs item, the column that holds each row's item.")
        if self.item_label is not None and self.basket is None:
            raise ValueError("item_label needs basket and item: a table with an item a row.")
        return self
