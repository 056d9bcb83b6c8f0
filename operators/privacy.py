"""Keeping values from the data out of task logs and notes, which far more people can read than the store."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

HIDDEN = "\N{HORIZONTAL ELLIPSIS}"

_QUOTED = re.compile(r"""(?<!\w)b?(?:'((?:[^'\\\n]|\\.)*)'|"((?:[^"\\\n]|\\.)*)")(?!\w)""")
_BEFORE_A_NAME = re.compile(r"(?:[Cc]olumns?(?: named)?|Did you mean|key|argument|connection|metric) $")
_UNQUOTED = re.compile(
    r"(?:(?<=such as )|(?<=; ))[^;\n]*?(?= in (?:line|row|basket) \d)"  # Offenders.
    r"|(?:(?<=unexpected )|(?<=observed ))\[[^\n]*?(?:\]|\.\.\.)"  # Sets of values.
    r"|(?<= holds )[-+\d.,]+(?=, whose)"
)


class Privacy:
    """Messages quote both names and values. Whatever is quoted is hidden, unless it is known to be a name."""

    def __init__(self) -> None:
        self.is_on = False
        """Off until a task may touch data, so that faults in the settings are quoted whole."""
        self._names: set[str] = set()

    def hide_all_but(self, names: Any) -> None:
        """Start hiding. Every string in `names`, which may be nested settings or lists of columns, stays visible."""
        self.is_on = True
        if isinstance(names, str):
            self._names.add(names)
        elif isinstance(names, dict | list):
            for part in [*names, *names.values()] if isinstance(names, dict) else names:
                self.hide_all_but(part)

    def without_values(self, message: str) -> str:
        def hide(quoted: re.Match[str]) -> str:
            text, before = quoted[1] or quoted[2] or "", message[max(quoted.start() - 20, 0) : quoted.start()]
            is_a_mark = len(text) <= 2 and not text.isalnum()
            return quoted[0] if text in self._names or is_a_mark or _BEFORE_A_NAME.search(before) else HIDDEN

        return _UNQUOTED.sub(HIDDEN, _QUOTED.sub(hide, message)) if self.is_on else message

    @contextmanager
    def logging_to(self, task_log: Any) -> Iterator[None]:
        """Within the block, send Headframe's log to the task's, with values hidden, and to no parent logger."""
        ours, privacy = logging.getLogger("headframe"), self

        class Relay(logging.Handler):
            def emit(self, record: logging.LogRecord) -> None:
                task_log.log(record.levelno, "%s", privacy.without_values(record.getMessage()))

        relay, level, propagate = Relay(), ours.level, ours.propagate
        ours.addHandler(relay)
        ours.setLevel(level or logging.INFO)
        ours.propagate = False
        try:
            yield
        finally:
            ours.removeHandler(relay)
            ours.setLevel(level)
            ours.propagate = propagate
