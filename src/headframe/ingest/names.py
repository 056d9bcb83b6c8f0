"""Matching and ordering names, and what a column's name says about it."""

import re
import unicodedata
from collections.abc import Sequence

ROW_NUMBER = re.compile(r"(?i)^(index|unnamed: \d+|row_?(number|num|id)|column_0)$")
ID = re.compile(r"(?i:(^|[\W_])(id|uuid)$)|[a-z]I[dD]$")
ENTITY = re.compile(
    r"(?i)(^|[\W_])((cust(omer)?|client|user|account|member|subscriber|patient|subject|person|student|employee|"
    r"household|visitor|player|driver|device|session)[ _]?(id|no|number|key|code)|e-?mail)$"
    r"|^(customer|client|user|patient)$"
)
"""An id of something that new rows bring new ones of."""
CATALOGUE = re.compile(
    r"(?i)(shop|store|branch|site|product|item|article|sku|brand|model|category|type|class|plan|region|city|country|"
    r"zone|location|station|department|supplier|vendor|campaign|channel)[ _]?id$"
)
"""An id of something that new rows refer to again, so that what is learnt of it lasts."""
DATE = re.compile(r"(?i:(^|[\W_])date($|[\W_])|_(at|on)$|^(day|joined|created|updated|modified|born|dob)$)|[a-z]Date$")


def is_id(name: str) -> bool:
    return bool(ID.search(name) or ENTITY.search(name))


def find_name(wanted: str, names: Sequence[str]) -> str | None:
    """The name itself or, failing that, the only one that differs in letter case or spacing."""
    if wanted in names:
        return wanted
    alike = [name for name in names if loose(name) == loose(wanted)]
    return alike[0] if len(alike) == 1 else None


def loose(name: str) -> str:
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFC", name).strip().casefold())


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts `part-2` before `part-10`."""
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"([0-9]+)", name))]
