"""Importing a library without the optional ones that it loads, in a process that runs nothing but Headframe."""

import importlib
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

own_process = threading.Event()
"""Set by the `headframe` command and by Hadoop tasks. A library remembers what it could not import, so in a user's
program or in Airflow, every import is complete."""


class _Deferred(ModuleType):
    """A placeholder that imports the module when an attribute is first used."""

    def __getattr__(self, name: str) -> Any:
        if sys.modules.get(self.__name__) is self:
            if name.startswith("__"):
                raise AttributeError(name)
            del sys.modules[self.__name__]
        return getattr(importlib.import_module(self.__name__), name)


@contextmanager
def lean_imports(absent: Iterable[str], deferred: Iterable[str] = ()) -> Iterator[None]:
    """In our own process, `absent` modules seem not to be installed, and `deferred` ones load on first use."""
    wanted: dict[str, Any] = dict.fromkeys(absent) | {name: _Deferred(name) for name in deferred}
    placeholders = {name: wanted[name] for name in wanted if own_process.is_set() and name not in sys.modules}
    sys.modules.update(placeholders)
    try:
        yield
    finally:
        for name, module in placeholders.items():
            if sys.modules.get(name, ...) is module:
                del sys.modules[name]


class _NoPandas:
    """Compiled code takes a None in `sys.modules` for the module, so it is the search that must fail."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def spare_pandas() -> None:
    """In our own process: Arrow imports pandas when it first makes an array, unless it has looked for it before."""
    if own_process.is_set():
        import pyarrow as pa

        sys.meta_path.insert(0, _NoPandas)
        try:
            pa.array([0])
        finally:
            sys.meta_path.remove(_NoPandas)
