"""Whether an earlier version can be measured on the rows that are staged now."""

from headframe.core.dataset import Dataset
from headframe.ingest.spec import ReadSpec
from headframe.registry import Version


def why_unfit(earlier: Version, dataset: Dataset, spec: ReadSpec) -> str | None:
    before, now = (
        f"the {target.kind} column {target.name!r}" if target else "baskets"
        for target in (earlier.target, dataset.target)
    )
    if before != now:
        return f"it was trained for {before}, not {now}"
    if name := redefined(earlier, spec):
        return f"source.derive has changed what {name!r} means"
    kinds = {column.name: column.kind for column in dataset.features}
    for name, kind in ((column.name, column.kind) for column in earlier.model.inputs):
        if name not in kinds:
            return f"it needs the column {name!r}, which is not among the features"
        if kinds[name] != kind:
            return f"it needs {name!r} to be {kind}, not {kinds[name]}"
    return None


def redefined(earlier: Version, spec: ReadSpec) -> str | None:
    """One of the model's columns that is now derived otherwise, or no longer."""
    then = ReadSpec.from_manifest(earlier.manifest)
    names = [column.name for column in [*earlier.model.inputs, earlier.target] if column]
    return next((name for name in names if then.definition_of(name) != spec.definition_of(name)), None)
