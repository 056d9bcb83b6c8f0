"""Dates and times from text, for `evaluate.time` and for SQL."""

from itertools import product

import pyarrow as pa
import pyarrow.compute as pc

from headframe.ingest.values import ValueFormat, as_text
from headframe.schemas.errors import HeadframeError

_ISO = r"^\d{4}-(0[1-9]|1[0-2])-([0-2]\d|3[01])([T ][0-2]\d:[0-5]\d(:[0-5]\d(\.\d{1,6})?)?"
_DAYS = [
    *(
        mark.join(order)
        for mark in "/.-"
        for year in "Yy"
        for order in (f"%d %m %{year}".split(), f"%m %d %{year}".split())
    ),
    *("%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%Y-%m", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%b %d %Y"),
]
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
_TIME = pa.timestamp("us")
_YEAR_1000 = -30_610_224_000


def seconds(values: pa.Array, form: ValueFormat, date_format: str | None) -> pa.Array:
    """Float64, null for what is no time. A number stays as it is, and a time without a zone is taken for UTC."""
    if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
        return _since_1970(values)
    encoded = as_text(values).dictionary_encode()
    words = form.text(encoded.dictionary)
    return pc.coalesce(_since_1970(_parsed(words, date_format)), form.finite(form.numbers(words))).take(encoded.indices)


def timestamps(values: pa.Array, form: ValueFormat, date_format: str | None) -> pa.Array:
    """In UTC but without a zone; null for what is no time."""
    if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
        return values.cast(_TIME, safe=False)
    encoded = as_text(values).dictionary_encode()
    return _parsed(form.text(encoded.dictionary), date_format).take(encoded.indices)


def _parsed(words: pa.Array, date_format: str | None) -> pa.Array:
    words = pc.replace_substring_regex(words, r"(:\d\d\.\d{6})\d+", r"\1")
    readings = [_in_format(words, date_format)] if date_format else []
    for ending, zone in ((")?$", None), (r")(Z|[-+]\d\d(:?\d\d)?)$", "UTC")):
        try:
            iso = pc.if_else(pc.match_substring_regex(words, _ISO + ending), words, None)
            readings.append(iso.cast(pa.timestamp("us", zone)).cast(_TIME))
        except pa.ArrowInvalid as error:
            raise HeadframeError(f"The data holds a date that does not exist ({error}). Correct it.") from None
    return pc.coalesce(*readings)


def date_formats(words: pa.Array, form: ValueFormat) -> list[str]:
    """The formats that read most of the words that are not ISO 8601, if they read them differently."""
    words = words.filter(seconds(words, form, None).is_null())
    readings = {day + clock: _in_format(words, day + clock) for day, clock in product(_DAYS, _CLOCKS)}
    fewest = min(reading.null_count for reading in readings.values())
    best = [name for name, reading in readings.items() if reading.null_count == fewest < len(words)]
    return [name for name in best if name == best[0] or not readings[name].equals(readings[best[0]])]


def _in_format(words: pa.Array, date_format: str) -> pa.Array:
    found = pc.strptime(words, date_format, "s", error_is_null=True).cast(_TIME)
    # %Y would take the 27 of 5/1/27 for a year of antiquity.
    return pc.if_else(pc.greater(_since_1970(found), _YEAR_1000), found, None)


def _since_1970(times: pa.Array) -> pa.Array:
    milliseconds = times.cast(pa.timestamp("ms"), safe=False).cast(pa.int64())
    return pc.divide(milliseconds.cast(pa.float64()), 1000)
