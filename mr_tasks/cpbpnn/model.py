"""A trained cascade."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from headframe.core.classifier import Decisions
from headframe.core.model import TableReader, Tally
from headframe.mr_tasks.cpbpnn.cascade import NO_ROUND, Round, majority_vote, run_cascade
from headframe.mr_tasks.network.classifier import NeuralClassifier, read_fields
from headframe.mr_tasks.network.params import MAX_CLASSES
from headframe.mr_tasks.network.reasons import Output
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
VOTERS = pa.schema(
    [("network", pa.int32()), ("voter", pa.int32()), ("class", pa.string()), ("exit_score", pa.float64())]
)


@dataclass(frozen=True)
class Cascade(NeuralClassifier):
    share_hidden: bool
    """If so, a voter is one network. If not, it is a run of networks, one a class, with outputs for no and yes."""
    rounds: list[Round]
    """Empty for the plain bagged ensemble."""
    exit_score: float | None = None
    """A row to which the first voter gives a class this score is shown to no other voter."""

    @property
    def voters(self) -> int:
        return len(self.networks) // (1 if self.share_hidden else len(self.classes))

    def decide(self, rows: pa.RecordBatch) -> Decisions:
        x = self.encoding.encode(rows)
        votes, exited = self._votes(x)
        if self.rounds:
            classes, deciding = run_cascade(votes, self.rounds)
            covered = deciding != NO_ROUND
        else:
            (classes, covered), deciding = majority_vote(votes), np.full(len(x), NO_ROUND, np.int32)
        scores, detail = votes.mean(axis=0), {"round": deciding, "encoded": x, "exited": exited}
        probabilities = self.calibration.probabilities(scores)
        decisions = Decisions(classes, scores, probabilities, covered, self.encoding.unseen(rows), detail)
        return self.overrule(decisions, self.most_probable(probabilities)) if self.decision.is_weighted else decisions

    def _votes(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Scores (voters, classes, rows), and the rows that exit early. For those, all voters repeat the first."""
        first, *others = self.networks
        if self.exit_score is None:
            votes = np.stack([network.scores(x) for network in self.networks])
            shape = self.voters, len(self.classes), len(x)
            return votes if self.share_hidden else votes[:, 1].reshape(shape), np.zeros(len(x), bool)
        votes = np.repeat(first.scores(x)[None], self.voters, axis=0)
        exited = votes[0].max(axis=0) >= np.float64(self.exit_score)
        hard = np.flatnonzero(~exited) if exited.any() else slice(None)
        rest = x[hard]
        votes[1:, :, hard] = [network.scores(rest) for network in others]
        return votes, exited

    def overrule(self, decisions: Decisions, classes: np.ndarray) -> Decisions:
        deciding = np.where(classes == decisions.classes, decisions.detail["round"], NO_ROUND)
        return replace(decisions, classes=classes, detail=decisions.detail | {"round": deciding})

    def outputs(self, decisions: Decisions) -> Iterator[Output]:
        for number, network in enumerate(self.networks):
            shares = np.where(decisions.detail["exited"], np.float32(number == 0), np.float32(1 / self.voters))
            yield Output(network, shares, None if self.share_hidden else number % len(self.classes))

    def explain(self, decisions: Decisions) -> dict[str, pa.Array]:
        deciding = decisions.detail["round"]
        return {**super().explain(decisions), "round": pa.array(deciding, mask=deciding == NO_ROUND)}

    def tally_detail(self, decisions: Decisions, correct: np.ndarray) -> Tally:
        # Of one length, so that folds with fewer classes add up.
        deciding = decisions.detail["round"]
        return {
            "round_accepted": np.bincount(deciding, minlength=MAX_CLASSES + 1),
            "round_correct": np.bincount(deciding[correct], minlength=MAX_CLASSES + 1),
            "exited": np.count_nonzero(decisions.detail["exited"]),
        }

    def metrics(self, tally: Tally) -> list[Metric]:
        metrics = super().metrics(tally)
        rows_in = tally["round_accepted"].sum()
        if self.exit_score is not None:
            metrics.append(Metric("early_exit_share", tally["exited"] / rows_in))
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
        voters: list[dict[str, object]] = [
            {"network": network, "voter": network // len(labels), "class": labels[network % len(labels)]}
            for network in range(len(self.networks))
        ]
        voters[0]["exit_score"] = self.exit_score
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
        first = read("voters").to_pylist()[0]
        return cls(**fields, share_hidden=first["class"] is None, rounds=rounds, exit_score=first.get("exit_score"))
