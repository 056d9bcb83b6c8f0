"""The one door to Great Expectations (GX): a lean import, and one call that judges a pandas frame."""

import importlib
import re
import sys
import threading
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from headframe.infra.imports import lean_imports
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
            with lean_imports(_OPTIONAL, _DEFERRED):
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
    batch = _batch_of(frame)
    suite = load().ExpectationSuite("headframe", built)
    results = batch.validate(suite, result_format={"result_format": "SUMMARY", "partial_unexpected_count": samples})
    by_position = {result.expectation_config.meta["position"]: result for result in results.results}
    return [_outcome(expectation, by_position[position]) for position, expectation in enumerate(expectations)]


def _bound(value: Any) -> Any:
    """A date as columns of dates reach GX: a moment in UTC, without its zone. pandas compares nothing else to them."""
    if not (isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\d", value)):
        return value
    moment = datetime.fromisoformat(value)
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _batch_of(frame: Any) -> Any:
    """In a context of its own, which touches no disk or network and which other threads do not share."""
    contexts = load().data_context
    settings = contexts.types.base
    with _lock:
        context = contexts.EphemeralDataContext(
            settings.DataContextConfig(
                store_backend_defaults=settings.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
                progress_bars=settings.ProgressBarsConfig(globally=False),
                analytics_enabled=False,
            )
        )
        try:
            contexts.project_manager.get_current_project()
        except load().exceptions.DataContextRequiredError:
            # GX wants some context to be current. A caller's own stays so.
            contexts.set_context(contexts.EphemeralDataContext(context.config))
    asset = context.data_sources.add_pandas("staged").add_dataframe_asset("rows")
    return asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})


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
