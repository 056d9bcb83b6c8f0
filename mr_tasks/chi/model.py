"""What both rule bases share: the table of rules, and each rule's figures on measured rows."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from headframe.core.classifier import Classifier, read_classes
from headframe.core.model import TableReader, Tally
from headframe.schemas.metrics import Part

RULES = pa.schema(
    [
        ("rule", pa.int64()),
        ("antecedents", pa.list_(pa.struct([("column", pa.string()), ("label", pa.string())]))),
        ("label_ids", pa.list_(pa.int32())),
        ("consequent", pa.string()),
        ("weight", pa.float64()),
        ("support", pa.int64()),
        ("text", pa.string()),
    ]
)
LABELS = pa.schema(
    [
        ("column", pa.string()),
        ("kind", pa.string()),
        ("source_type", pa.string()),
        ("label_id", pa.int32()),
        ("label", pa.string()),
        ("core_low", pa.float64()),
        ("core_high", pa.float64()),
        ("categories", pa.list_(pa.string())),
    ]
)
FIGURES = pa.schema({**dict.fromkeys(("coverage", "precision", "lift"), pa.float64()), "measured_on": pa.string()})


@dataclass(frozen=True)
class ChiModel(Classifier):
    class_rows: list[int]
    figures: pa.Table | None = field(default=None, kw_only=True)
    """A row of `FIGURES` for each rule, once the model has been measured."""

    @property
    @abstractmethod
    def consequents(self) -> np.ndarray:
        """Each rule's class."""

    @abstractmethod
    def matched(self, rows: pa.RecordBatch, truth: np.ndarray) -> np.ndarray:
        """(2, rules): each rule's matches summed over the rows, and over those of its own class."""

    def tally_parts(self, rows: pa.RecordBatch) -> Tally:
        truth = self.truth(rows)
        by_class = np.bincount(truth[truth >= 0], minlength=len(self.classes))
        return {"matched": self.matched(rows, truth), "class_rows": by_class, "rows": len(rows)}

    def with_parts(self, tally: Tally, part: Part) -> Self:
        (matched, own), shares = tally["matched"], tally["class_rows"][self.consequents] / tally["rows"]
        with np.errstate(invalid="ignore", divide="ignore"):
            figures = [matched / tally["rows"], own / matched, own / matched / shares]
        columns = [pa.array(each.round(6), from_pandas=True) for each in figures]
        return replace(self, figures=pa.table([*columns, pa.repeat(part, len(matched))], schema=FIGURES))

    def rules_with_figures(self, rules: pa.Table, **shared: str) -> pa.Table:
        """The table of `RULES`, with columns that are the same in every row, and with `FIGURES`."""
        for name, value in shared.items():
            rules = rules.append_column(name, pa.repeat(value, len(rules)))
        for column in FIGURES:
            values = pa.nulls(len(rules), column.type) if self.figures is None else self.figures[column.name]
            rules = rules.append_column(column, values)
        return rules

    def classes_table(self) -> pa.Table:
        return super().classes_table().append_column("rows", pa.array(self.class_rows))

    @classmethod
    def from_tables(cls, read: TableReader) -> Any:
        """Of whichever rule base the tables hold."""
        from headframe.mr_tasks.chi.compact.model import CompactModel
        from headframe.mr_tasks.chi.grid.model import GridModel

        classes, rules = read("classes"), read("rules")
        figures = rules.select(FIGURES.names) if "lift" in rules.column_names else None
        shared = {**read_classes(classes), "class_rows": classes["rows"].to_pylist(), "figures": figures}
        return (CompactModel if "bias" in classes.column_names else GridModel).read(shared, rules, read)
