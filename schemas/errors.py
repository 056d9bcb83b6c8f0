"""The errors that users are meant to read."""

import difflib
from collections.abc import Iterable


class HeadframeError(Exception):
    """A fault that the user can mend. The message names the cause and the remedy."""


class TransientError(HeadframeError):
    """A fault that may pass by itself, as when a server is down or a delivery is late.

    In Airflow, any other `HeadframeError` fails its task without a retry.
    """


class SettingError(HeadframeError, ValueError):
    """Also a ValueError, so that pydantic reports it with its place in the job file."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence naming the choice nearest to a misspelt word, or else the choices."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if nearest := difflib.get_close_matches(word.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    names = list(by_folded.values())
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."
