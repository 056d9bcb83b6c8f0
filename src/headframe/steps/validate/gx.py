"""Every use of Great Expectations (GX): importing it, and one call that judges a pandas frame."""

import importlib
import logging
import multiprocessing
import re
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from typing import Any, NamedTuple

from headframe.infra.imports import lean_imports
from headframe.infra.threads import process_wide
from headframe.schemas.errors import HeadframeError, suggest
from headframe.schemas.expectations import Expectation
from headframe.schemas.validation import SAMPLES

# Two thirds of GX's import goes to backends that it can do without and to libraries that few expectations use.
_OPTIONAL = ("pyspark", "sqlalchemy")
_DEFERRED = ("altair", "jsonschema", "mistune", "scipy.stats")

_lock = threading.RLock()


class Outcome(NamedTuple):
    success: bool
    result: dict[str, Any]


def load() -> Any:
    """The `great_expectations` module."""
    with _lock:
        if "great_expectations" not in sys.modules:
            with lean_imports(_OPTIONAL, _DEFERRED), _without_side_effects():
                importlib.import_module("great_expectations")
        return importlib.import_module("great_expectations")


def build(expectation: Expectation) -> Any:
    """GX's own object, which checks the arguments."""
    kind = load().expectations.registry.get_expectation_impl(expectation.type)
    for key in expectation.kwargs:
        if key not in kind.__fields__:
            raise HeadframeError(f"{expectation.type} has no argument {key!r}. {suggest(key, kind.__fields__)}")
    try:
        # Without its id and result format, an expectation exported from GX behaves like any other.
        arguments = {key: value for key, value in expectation.kwargs.items() if key not in ("id", "result_format")}
        return kind(**arguments | {key: _bound(arguments[key]) for key in {"min_value", "max_value"} & set(arguments)})
    except (ValueError, load().exceptions.GreatExpectationsError) as error:
        faults: Any = error.errors() if hasattr(error, "errors") else [{"loc": ["__root__"], "msg": error}]
        reasons = (f"{fault['loc'][0]}: {fault['msg']}".removeprefix("__root__: ") for fault in faults)
        raise HeadframeError(f"{expectation.type}: {'; '.join(dict.fromkeys(reasons))}.") from None


def judge(frame: Any, expectations: Sequence[Expectation], samples: int = SAMPLES) -> list[Outcome]:
    """An outcome for each expectation, in their order, with the index labels of up to `samples` offenders."""
    built = [build(expectation) for expectation in expectations]
    # GX drops repeats from a suite and reorders its results.
    for position, expectation in enumerate(built):
        expectation.meta = {"position": position}
    result_format = {"result_format": "SUMMARY", "partial_unexpected_count": samples}
    with _current_context():
        asset = _new_context().data_sources.add_pandas("staged").add_dataframe_asset("rows")
        batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})
        results = batch.validate(load().ExpectationSuite("headframe", built), result_format=result_format)
    by_position = {result.expectation_config.meta["position"]: result for result in results.results}
    return [_outcome(expectation, by_position[position]) for position, expectation in enumerate(expectations)]


def _bound(value: Any) -> Any:
    """A date as columns of dates reach GX: a moment in UTC, without its zone. pandas compares nothing else to them."""
    if not (isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\d", value)):
        return value
    moment = datetime.fromisoformat(value)
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


@contextmanager
def _without_side_effects() -> Iterator[None]:
    """For GX's import, which sends the process's warnings to `logging`."""
    with ExitStack() as undo, warnings.catch_warnings(action="ignore"):
        # It also imports Spark, which exits if there is no main script, as under `python -c`.
        if "__file__" not in (main := vars(sys.modules["__main__"])):
            main["__file__"] = None
            undo.callback(main.pop, "__file__")
        show = warnings.showwarning
        yield
        if warnings.showwarning is not show:
            logging.captureWarnings(False)


@process_wide
def _current_context() -> Iterator[None]:
    """GX needs some context to be current while it validates. A caller's own stays so."""
    contexts, start_method = load().data_context, multiprocessing.get_start_method(allow_none=True)
    with ExitStack() as undo:
        # GX's progress bars make a lock, even when hidden, after which Python refuses `set_start_method`.
        undo.callback(multiprocessing.set_start_method, start_method, force=True)
        try:
            contexts.project_manager.get_current_project()
        except load().exceptions.DataContextRequiredError:
            contexts.set_context(_new_context())
            undo.callback(contexts.set_context, None)
        yield


def _new_context() -> Any:
    """One that touches no disk or network."""
    settings = load().data_context.types.base
    config = settings.DataContextConfig(
        store_backend_defaults=settings.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=settings.ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    with _lock:
        return load().data_context.EphemeralDataContext(config)


def _outcome(expectation: Expectation, result: Any) -> Outcome:
    # GX files an exception under the metric that raised it, or on its own, and calls it a failure.
    info = result.exception_info
    for fault in [info] if "raised_exception" in info else info.values():
        if fault["raised_exception"]:
            raise HeadframeError(
                f"Great Expectations cannot judge {expectation}: {fault['exception_message'].rstrip('.')}. "
                "Check that its arguments suit the column's type."
            )
    return Outcome(bool(result.success), result.result)
