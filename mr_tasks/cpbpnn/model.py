"""A trained cascade."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from headframe.core.classifier import Decisions
from headframe.core.model import TableReader, Tally
from headframe.mr_tasks.cpbpnn.cascade import NO_ROUND, Round, majority_vote, run_cascade
from headframe.mr_tasks.network.classifier import NeuralClassifier, read_fields
from headframe.mr_tasks.network.params import MAX_CLASSES
from headframe.schemas.metrics import Metric

ROUNDS = pa.schema(
    [
        ("round", pa.int32()),
        ("class", pa.string()),
        ("threshold", pa.float64()),
        ("validation_rows_in", pa.int64()),
        ("validation_accepted", pa.int64()),
        ("validation_correct", pa.int64()),
    ]
)
VOTERS = pa.schema([("network", pa.int32()), ("voter", pa.int32()), ("class", pa.string())])


@dataclass(frozen=True)
class Cascade(NeuralClassifier):
    share_hidden: bool
    """If so, a voter is one network. If not, it is a run of networks, one a class, with outputs for no and yes."""
    rounds: list[Round]
    """Empty for the plain bagged ensemble."""

    @property
    def voters(self) -> int:
        return len(self.networks) // (1 if self.share_hidden else len(self.classes))

    def decide(self, rows: pa.RecordBatch) -> Decisions:
        blocks = map(self._decide_block, self.encoding.blocks(rows, self.voters * len(self.classes)))
        classes, covered, deciding, scores = (np.concatenate(part, axis=-1) for part in zip(*blocks, strict=True))
        probabilities = self.calibration.probabilities(scores)
        decisions = Decisions(classes, scores, probabilities, covered, self.encoding.unseen(rows), {"round": deciding})
        return self.overrule(decisions, self.most_probable(probabilities)) if self.decision.is_weighted else decisions

    def overrule(self, decisions: Decisions, classes: np.ndarray) -> Decisions:
        deciding = np.where(classes == decisions.classes, decisions.detail["round"], NO_ROUND)
        return replace(decisions, classes=classes, detail={"round": deciding})

    def _decide_block(self, block: pa.RecordBatch) -> tuple[np.ndarray, ...]:
        weights = np.stack([network.weights for network in self.networks])
        scores = self.networks[0].swarm_scores(weights, self.encoding.encode(block))
        if not self.share_hidden:
            scores = scores[:, 1].reshape(self.voters, len(self.classes), len(block))
        if not self.rounds:
            return *majority_vote(scores), np.full(len(block), NO_ROUND, np.int32), scores.mean(axis=0)
        classes, deciding = run_cascade(scores, self.rounds)
        return classes, deciding != NO_ROUND, deciding, scores.mean(axis=0)

    def explain(self, decisions: Decisions) -> dict[str, pa.Array]:
        deciding = decisions.detail["round"]
        return {**super().explain(decisions), "round": pa.array(deciding, mask=deciding == NO_ROUND)}

    def tally_detail(self, decisions: Decisions, correct: np.ndarray) -> Tally:
        # Of one length, so that folds with fewer classes add up.
        deciding = decisions.detail["round"]
        return {
            "round_accepted": np.bincount(deciding, minlength=MAX_CLASSES + 1),
            "round_correct": np.bincount(deciding[correct], minlength=MAX_CLASSES + 1),
        }

    def metrics(self, tally: Tally) -> list[Metric]:
        metrics = super().metrics(tally)
        rows_in = tally["round_accepted"].sum()
        for number in range(1, len(self.rounds) + 1):
            accepted, correct = tally["round_accepted"][number], tally["round_correct"][number]
            figures = {"rows_in": rows_in, "accepted": accepted, "correct": correct, "passed_on": rows_in - accepted}
            metrics += [Metric(f"round_{name}", int(value), str(number)) for name, value in figures.items()]
            rows_in -= accepted
        return metrics

    def summary(self) -> list[Metric]:
        return [Metric("rounds", len(self.rounds)), Metric("networks", len(self.networks))]

    def to_tables(self) -> dict[str, pa.Table]:
        rounds = [
            {"round": number, "class": self.classes[step.label], **step._asdict()}
            for number, step in enumerate(self.rounds, 1)
        ]
        labels: list[str | None] = [None] if self.share_hidden else [*self.classes]
        voters = [
            {"network": network, "voter": network // len(labels), "class": labels[network % len(labels)]}
            for network in range(len(self.networks))
        ]
        return {
            **super().to_tables(),
            "rounds": pa.Table.from_pylist(rounds, ROUNDS),
            "voters": pa.Table.from_pylist(voters, VOTERS),
        }

    @classmethod
    def from_tables(cls, read: TableReader) -> Self:
        fields = read_fields(read)
        rounds = [
            Round(fields["classes"].index(row["class"]), *(row[name] for name in Round._fields[1:]))
            for row in read("rounds").to_pylist()
        ]
        return cls(**fields, share_hidden=read("voters")["class"].null_count > 0, rounds=rounds)
