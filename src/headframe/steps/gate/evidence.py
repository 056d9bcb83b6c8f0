"""Gathering all that a verdict rests on."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from headframe.core.model import Model, Tally, add_tallies
from headframe.core.profiles import merge
from headframe.core.run import MODELS, Run
from headframe.mr_tasks import find_algorithm
from headframe.registry import Registry, Version
from headframe.registry.runs import RunRecord
from headframe.schemas.errors import HeadframeError
from headframe.steps.gate import jobs
from headframe.steps.gate.figures import NO_FIGURES, Figures, Scale
from headframe.steps.gate.jobs import CHALLENGER, CHAMPION, PREVIOUS, WHOLE, Cell
from headframe.steps.gate.row_sample import NEW, TRAINED, RowSample, share_to_sample
from headframe.steps.stage.records import STAGED
from headframe.steps.validate.profile import Row, copies

Basis = Literal["same_rows", "own_rows", "training_rows"]
Segment = tuple[str, str]
"""A column and one of its values."""

ENOUGH_ROWS = 30
SEGMENT_ROWS, MOST_SEGMENTS = 100, 50


@dataclass(frozen=True)
class Standing:
    """What a version's verdict leaves for later ones. Figures are merits of the algorithm's own metric."""

    share: float
    """Of its rows, whose hashes it keeps."""
    expected: tuple[float | None, float | None]
    """What it should get on the rows that arrive next, with the standard error."""
    best: float | None
    """The best that a champion has reached since the data or the settings last changed."""
    debt: float
    """The drops that it and earlier champions were allowed, in the deciding metric, less their gains."""
    start: tuple[float | None, float | None]
    """What the champion got in the first run of the current streak."""


@dataclass(frozen=True)
class Facts:
    """What a version, or a draft, says of itself."""

    version: Version

    @cached_property
    def profile(self) -> list[Row]:
        return self.version.table("profile").to_pylist()

    @cached_property
    def leak_scores(self) -> dict[str, Row]:
        """Validation's findings on how much of the target each column explains alone."""
        return {
            row["column"]: row for row in self.version.table("validation").to_pylist() if row["rule"] == "target_leak"
        }

    @cached_property
    def _metrics(self) -> list[Row]:
        return [row for row in self.version.table("metrics").to_pylist() if row["fold"] is None]

    @property
    def was_tested(self) -> bool:
        return any(row["part"] == "test" for row in self._metrics)

    def recorded(self, segment: Segment | None = None, training: bool = False) -> Figures:
        """Its metrics as published, so without standard errors."""
        part = "segment" if segment else "train" if training or not self.was_tested else "test"
        rows = (row for row in self._metrics if row["part"] == part)
        rows = (row for row in rows if not segment or (row["segment"], row["segment_value"]) == segment)
        return Figures({(row["metric"], row["label"]): np.array([row["value"]]) for row in rows})


@dataclass(frozen=True)
class Earlier(Facts):
    """The champion, or the last version that was not promoted."""

    @cached_property
    def standing(self) -> Standing | None:
        """None from a release that kept none, and whose test rows may have had copies among its training rows."""
        kept = self.version.manifest["verdict"].get("standing")
        return kept and Standing(**kept)

    @property
    def features(self) -> dict[str, str]:
        return {column["name"]: column["kind"] for column in self.version.manifest["features"]}

    @cached_property
    def sample(self) -> RowSample | None:
        if not self.standing:
            return None
        return RowSample.from_table(sorted(self.features), self.standing.share, self.version.table("row_hashes"))

    @cached_property
    def is_flattered(self) -> bool:
        """Whether copies of its training rows made its own figures."""
        return not self.standing and copies(self.profile) > 1

    def recorded(self, segment: Segment | None = None, training: bool = False) -> Figures:
        figures, verdict = super().recorded(segment, training), self.version.manifest["verdict"]
        if segment or self.was_tested:
            return figures
        # A miner's metrics leave out its training rows, which only the gate measured.
        judged = {verdict["metric"]: "value", f"baseline_{verdict['metric']}": "baseline", "rows": "rows"}
        return Figures(
            {(name, None): np.array([verdict.get(key)], float) for name, key in judged.items()} | figures.values
        )


@dataclass
class Evidence:
    run: Run[Any]
    challenger: Facts
    champion: Earlier | None
    last_run: RunRecord | None
    """The newest run, on other data, that has left this champion in place and says something about that data."""
    previous: Earlier | None = None
    """That run's version, if it can be measured."""
    obstacle: str | None = None
    """Why the champion cannot be measured."""
    _tallies: dict[Cell, Tally] = field(default_factory=dict)
    _figures: dict[Any, Figures] = field(default_factory=dict)

    def measure(self) -> None:
        run, dataset = self.run, self.run.dataset
        champion = previous = None
        if self.champion:
            champion, self.obstacle = self._rival(self.champion)
        if self.last_run:
            earlier = Earlier(Registry(run.home).at(self.last_run.version))
            previous, _ = self._rival(earlier)
            self.previous = earlier if previous else None
        fitted = list(zip(run.load(MODELS), run.fits, strict=True))
        tested = [pair for pair in fitted if pair[1].held_out is not None] if self.challenger.was_tested else []
        classes = merge(dataset.by_fold[dataset.target.name].values()).categories if dataset.target else {}
        self._contest = jobs.Contest(
            features=sorted(column.name for column in dataset.features),
            target=[dataset.target.name] if dataset.target else [],
            share=share_to_sample(dataset.rows, classes.values()),
            buckets=jobs.BUCKETS if len(classes) < jobs.MANY_CLASSES else jobs.FEW_BUCKETS,
            published=run.fits[-1],
            tested=tested or fitted[-1:],
            part="test" if tested else "train",
            champion=champion,
            previous=previous,
            segments=[(dataset.segments[column], value) for column, value in self.segments],
        )
        results = dict(run.map_reduce(jobs.Compare, self._contest, dataset.file_ranges, dataset.reducers))
        self.sample: RowSample = results.pop(jobs.SAMPLE)
        settings = run.job.model_dump(
            mode="json", include={"algorithm", "params", "seed", "splits", "shuffle", "evaluate"}
        )
        self.inputs = hashlib.sha256(json.dumps([results.pop(jobs.CONTENT), settings]).encode()).hexdigest()[:16]
        self._tallies = {Cell(*key): results[key] for key in sorted(results)}

    @cached_property
    def scale(self) -> Scale:
        """The algorithm's own metric, by which the baseline and changes in the data are judged."""
        algorithm = find_algorithm(self.run.job.algorithm)
        return self.scale_of("auc" if algorithm.learns == "classes" else algorithm.gate_metric)

    def scale_of(self, metric: str) -> Scale:
        return Scale(metric, metric in find_algorithm(self.run.job.algorithm).lower_is_better)

    @cached_property
    def segments(self) -> list[Segment]:
        """Those large enough to judge."""
        dataset, sizes = self.run.dataset, Counter[Segment]()
        for column, staged in dataset.segments.items() if self.champion else ():
            sizes.update(
                {(column, value): rows for value, rows in merge(dataset.by_fold[staged].values()).categories.items()}
            )
        return [segment for segment, rows in sizes.most_common(MOST_SEGMENTS) if rows >= SEGMENT_ROWS]

    @property
    def ignored(self) -> set[str]:
        """The columns that the job file leaves out."""
        return {
            column.name
            for column in self.run.load(STAGED).columns
            if column.role == "ignored" and not column.is_left_out
        }

    @property
    def is_comparable(self) -> bool:
        return self._contest.champion is not None

    @cached_property
    def has_champions_settings(self) -> bool:
        assert self.champion
        before, now = self.champion.version.manifest["job"], self.run.job.model_dump(mode="json")
        return before["algorithm"] == now["algorithm"] and all(
            now[section].get(key) == value
            for section in ("params", "evaluate")
            for key, value in before[section].items()
            if key not in ("test", "segments")
        )

    def own(self, segment: Segment | None = None) -> Figures:
        """The challenger on its evaluation rows."""
        return self._of(CHALLENGER, segment, lambda cell: True)

    def own_on_new_rows(self) -> Figures:
        return self._of(CHALLENGER, None, lambda cell: cell.status == NEW)

    def live(self, segment: Segment | None = None) -> Figures:
        """The champion on every row that is new to it."""
        return self._of(CHAMPION, segment, lambda cell: cell.status == NEW)

    def previous_live(self) -> Figures:
        figures = self._of(PREVIOUS, None, lambda cell: True)
        return figures if figures.rows >= ENOUGH_ROWS else NO_FIGURES

    def watched(self, segment: Segment | None = None) -> Figures:
        """The champion on new rows. Without any, on today's evaluation rows, whose targets may have been rewritten."""
        return self.live(segment) if self.live().rows >= ENOUGH_ROWS else self.paired(segment)[1]

    def paired(self, segment: Segment | None = None) -> tuple[Figures, Figures]:
        """Challenger and champion on the same rows: if there are enough, those that neither trained on."""
        unseen = self._unseen_share > 0

        def chosen(cell: Cell) -> bool:
            return bool(cell.evaluated) and not (unseen and cell.status == TRAINED)

        return self._of(CHALLENGER, segment, chosen), self._of(CHAMPION, segment, chosen)

    @cached_property
    def basis(self) -> Basis:
        assert self.champion
        if not self.challenger.was_tested:
            return "training_rows"
        # A champion that trained on all its rows has seen newer ones than the model that the challenger tested.
        held_out = self.champion.sample is not None and not self.champion.sample.trained.all()
        return "same_rows" if held_out and self._unseen_share >= 0.5 else "own_rows"

    @cached_property
    def has_new_rows(self) -> bool:
        """Whether `live` is truly of rows that arrived after the champion was trained."""
        if not (self.champion and self._contest.champion and self.live().rows >= ENOUGH_ROWS):
            return False
        if self._contest.champion.sample:
            return True
        # Rows cannot be recognised one by one, so the source must have been replaced whole.
        sample = self.champion.sample
        comparable = sample is not None and sample.columns == self.sample.columns
        return bool(sample and comparable and not sample.lies_within(self.sample))

    @cached_property
    def _unseen_share(self) -> float:
        """Of the evaluation rows, those that the champion is known not to have trained on; 0 if they are too few."""
        if not (self._contest.champion and self._contest.champion.sample):
            return float(self.has_new_rows)
        unseen = self._of(CHALLENGER, None, lambda cell: cell.status != TRAINED).rows
        share = unseen / max(self.own().rows, 1)
        return share if share >= 0.5 or unseen >= 10 * ENOUGH_ROWS else 0

    def _of(self, who: int, segment: Segment | None, chosen: Callable[[Cell], bool]) -> Figures:
        number = self.segments.index(segment) if segment else WHOLE
        cells = tuple(cell for cell in self._tallies if cell[:2] == (who, number) and chosen(cell))
        if cells not in self._figures:
            buckets: dict[int, list[Tally]] = defaultdict(list)
            for cell in cells:
                buckets[cell.bucket].append(self._tallies[cell])
            tallies = [add_tallies(buckets[bucket]) for bucket in sorted(buckets)]
            self._figures[cells] = Figures.of(self._model(who), tallies) if cells else NO_FIGURES
        return self._figures[cells]

    def _model(self, who: int) -> Model:
        rival = {CHAMPION: self._contest.champion, PREVIOUS: self._contest.previous}.get(who)
        return rival.model if rival else self._contest.tested[-1][0]

    def _rival(self, earlier: Earlier) -> tuple[jobs.Rival | None, str | None]:
        """A version ready to be measured on this run's rows, or else why it cannot be."""
        kinds = {column.name: column.kind for column in self.run.dataset.features}
        try:
            model, sample = earlier.version.model, earlier.sample
            _ = earlier.profile, earlier.leak_scores, earlier.was_tested
        except HeadframeError as error:
            return None, f"cannot be read ({str(error).partition('. ')[0]})"
        before, now = (
            f"the {target.kind} column {target.name!r}" if target else "baskets"
            for target in (earlier.version.target, self.run.dataset.target)
        )
        faults = [f"it was trained for {before}, not {now}"] if before != now else []
        for column in model.inputs:
            if column.name not in kinds:
                faults.append(f"it needs the column {column.name!r}, which is not among the features")
            elif kinds[column.name] != column.kind:
                faults.append(f"it needs {column.name!r} to be {column.kind}, not {kinds[column.name]}")
        if faults:
            return None, f"cannot score the new data: {faults[0]}"
        usable = sample and sample.identifies_rows and earlier.features.items() <= kinds.items()
        return jobs.Rival(model, sample if usable else None), None
