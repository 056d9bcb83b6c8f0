"""Importing a library without the optional ones that it would load on the off chance."""

import gc
import importlib
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any


class _Deferred(ModuleType):
    """Holds a module's place until something in it is used."""

    def __getattr__(self, name: str) -> Any:
        if sys.modules.get(self.__name__) is self:
            if name.startswith("__"):
                raise AttributeError(name)
            del sys.modules[self.__name__]
        return getattr(importlib.import_module(self.__name__), name)


@contextmanager
def lean_imports(absent: Iterable[str], deferred: Iterable[str] = ()) -> Iterator[None]:
    """Within it, `absent` modules seem not to be installed, and `deferred` ones load on first use."""
    placeholders: dict[str, Any] = dict.fromkeys(absent) | {name: _Deferred(name) for name in deferred}
    placeholders = {name: module for name, module in placeholders.items() if name not in sys.modules}
    sys.modules.update(placeholders)
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()
        for name, module in placeholders.items():
            if sys.modules.get(name, ...) is module:
                del sys.modules[name]
