"""The columns that staging writes, by what each is for."""

from dataclasses import dataclass, field

from headframe.ingest.limits import MAX_CATEGORIES, MAX_CLASSES, MAX_ITEMS
from headframe.ingest.names import loose, natural_order
from headframe.ingest.spec import ColumnSpec
from headframe.schemas.errors import HeadframeError
from headframe.steps.stage.records import SEGMENT


@dataclass(frozen=True)
class StagedColumns:
    specs: dict[str, ColumnSpec]
    listed: list[str] = field(default_factory=list)
    """The features that the job file says are categories. Later rows may show any other to be an id."""

    @property
    def features(self) -> list[str]:
        """In the order of their names, so that moving a column changes nothing."""
        found = [name for name, column in self.specs.items() if column.role == "feature"]
        return sorted(found, key=lambda name: (natural_order(loose(name)), name))

    @property
    def target(self) -> str | None:
        return next((name for name, column in self.specs.items() if column.role == "target"), None)

    @property
    def used(self) -> list[str]:
        return [*self.features, self.target] if self.target else self.features

    @property
    def profiled(self) -> list[str]:
        return [*self.used, *(name for name in self.specs if name.startswith(SEGMENT))]

    def check_count(self, name: str, count: int, is_final: bool = True) -> None:
        """Refuse a column that has too many distinct values."""
        column = self.specs[name]
        if column.kind == "items" and count > MAX_ITEMS:
            raise HeadframeError(
                f"The baskets hold over {MAX_ITEMS:,} distinct items, the limit. Check the separator and source.item, "
                "and that no id or time is read as an item."
            )
        if column.role == "target" and count > MAX_CLASSES:
            raise HeadframeError(
                f"The target {column.name!r} has over {MAX_CLASSES:,} classes, the limit. Check source.target; "
                "to predict a quantity, use the algorithm curve."
            )
        is_settled = is_final or name in self.listed or column.role != "feature"
        if column.kind == "categorical" and is_settled and count > MAX_CATEGORIES:
            remedy = "Add it to source.ignore" if column.role == "feature" else "Take it out of evaluate.segments"
            raise HeadframeError(
                f"Column {column.name!r} has over {MAX_CATEGORIES:,} categories, the limit. "
                f"{remedy}, or group its values."
            )
