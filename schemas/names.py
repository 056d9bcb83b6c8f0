"""Names that become path components."""

import re

from headframe.schemas.errors import SettingError

_SAFE = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")


def safe_name(name: str) -> str:
    """Return a job's or version's name if it is one plain path component and a valid DAG id."""
    if not _SAFE.fullmatch(name) or ".." in name:
        raise SettingError(
            f"{name!r} is not a usable name. Use up to 100 letters, digits, '_', '-' and single dots, "
            "starting with a letter or digit."
        )
    return name
