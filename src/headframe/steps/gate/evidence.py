"""Each model's figures on each kind of row: all that a verdict rests on."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal

from headframe.core.model import Tally, add_tallies
from headframe.core.profiles import merge
from headframe.core.run import MODELS, Run
from headframe.mr_tasks import find_algorithm
from headframe.registry import Registry, Version
from headframe.schemas.errors import HeadframeError
from headframe.steps.gate import jobs
from headframe.steps.gate.earlier import earlier_runs
from headframe.steps.gate.figures import NO_FIGURES, Figures, Scale
from headframe.steps.gate.fitness import redefined, why_unfit
from headframe.steps.gate.jobs import CHALLENGER, CHAMPION, CHAMPION_TESTED, PREVIOUS, WHOLE, Cell
from headframe.steps.gate.recorded import Published, Recorded, Segment
from headframe.steps.gate.row_sample import HELD_OUT, NEW, TRAINED, RowSample, share_to_sample
from headframe.steps.stage.records import STAGED

Basis = Literal["same_rows", "own_rows", "training_rows"]

FEWEST_ROWS = 30
"""For any figure to count."""
ENOUGH_ROWS = 100
"""For a figure of a segment, or of the new rows alone."""
MANY_ROWS = 300
"""This many evaluation rows that the champion never trained on suffice for a comparison, even if most were seen."""
MOST_SEGMENTS = 50
FEW_BUCKETS, MANY_CLASSES = 5, 30
"""Many classes get few buckets: each tally is larger, and a mean over the classes is less noisy anyway."""
_UNREADABLE = "cannot be read"
_DECIDE_THE_MODEL = {"algorithm", "params", "seed", "splits", "shuffle", "evaluate"}


class Evidence:
    def __init__(self, run: Run[Any], challenger: Version, champion: str | None) -> None:
        registry, self.run, self.challenger = Registry(run.home), run, Recorded(challenger)
        self.earlier_runs = earlier_runs(run, self.challenger, champion)
        self.champion_age = 1 + sum(record.version != run.version for record in registry.runs.since(champion))
        """In runs."""
        self.champion = Published(registry.at(champion)) if champion else None
        self.previous = Published(registry.at(self.earlier_runs[0].version)) if self.earlier_runs else None
        self._rivals: dict[int, jobs.Rival] = {}
        self.obstacle = self._add_rival(CHAMPION, self.champion) if self.champion else None
        """Why the champion cannot be measured."""
        if self.previous and self._add_rival(PREVIOUS, self.previous):
            self.previous = None
        self._figures: dict[tuple[Cell, ...], Figures] = {}
        self._measure()

    @cached_property
    def scale(self) -> Scale:
        """The algorithm's own metric, by which the baseline and changes in the data are judged."""
        return self.scale_of(find_algorithm(self.run.job.algorithm).gate_metric)

    def scale_of(self, metric: str) -> Scale:
        return Scale(metric, metric in find_algorithm(self.run.job.algorithm).lower_is_better)

    @cached_property
    def segments(self) -> list[Segment]:
        """Those large enough to judge."""
        dataset, sizes = self.run.dataset, Counter[Segment]()
        for column, staged in dataset.segments.items() if self.champion else ():
            counts = merge(dataset.by_fold[staged].values()).categories
            sizes.update({(column, value): rows for value, rows in counts.items()})
        return [segment for segment, rows in sizes.most_common(MOST_SEGMENTS) if rows >= ENOUGH_ROWS]

    @property
    def is_comparable(self) -> bool:
        return CHAMPION in self._rivals

    @cached_property
    def ignores_champions_column(self) -> bool:
        """Whether the champion cannot be measured because the job file now leaves out, or redefines, its columns."""
        if not self.champion or self.is_comparable or not self.champion_is_readable:
            return False
        columns = self.run.load(STAGED).columns
        ignored = {column.name for column in columns if column.role == "ignored" and not column.is_left_out}
        is_ignored = any(column.name in ignored for column in self.champion.version.model.inputs)
        return is_ignored or bool(redefined(self.champion.version, self.run.load(STAGED).spec))

    @property
    def champion_is_readable(self) -> bool:
        return self.champion is not None and not (self.obstacle or "").startswith(_UNREADABLE)

    @cached_property
    def has_champions_params(self) -> bool:
        """For a champion of an earlier release, defaults that have changed since do not count."""
        assert self.champion
        before, params = self.champion.version.manifest["job"], self.run.params
        now = params.model_dump(mode="json", exclude_unset=not self.champion.reference)
        same = all(before["params"].get(key) == value for key, value in now.items())
        return same and before["algorithm"] == self.run.job.algorithm

    @cached_property
    def is_tested_like_champion(self) -> bool:
        """If not, the champion may have trained on copies of today's test rows, their groups, or later rows."""
        assert self.champion
        before, now = self.champion.version.manifest["job"]["evaluate"], self.run.job.evaluate
        return bool(self.champion.reference) and (before["group"], before["time"]) == (now.group, now.time)

    @property
    def has_champions_settings(self) -> bool:
        return self.is_comparable and self.has_champions_params and self.is_tested_like_champion

    def own(self, segment: Segment | None = None) -> Figures:
        """The challenger on its evaluation rows."""
        return self._of(CHALLENGER, segment, lambda cell: True)

    def live(self, segment: Segment | None = None) -> Figures:
        """The champion on every row that is new to it."""
        return self._of(CHAMPION, segment, lambda cell: cell.status == NEW)

    def newest(self, who: int) -> Figures:
        """A rival on the rows that have arrived since the last run, if they are enough."""
        figures = self._of(who, None, _is_newest)
        return figures if figures.rows >= FEWEST_ROWS else NO_FIGURES

    def watched(self, segment: Segment | None = None) -> Figures:
        """The champion on new rows. Without any, on today's evaluation rows, whose targets may have been rewritten."""
        return self.live(segment) if self.live().rows >= FEWEST_ROWS else self.paired(segment)[1]

    def retested(self) -> Figures:
        """The champion on those of its own test rows that are still in the source."""
        return self._pair(None, lambda cell: cell.status == HELD_OUT)[1]

    def paired(self, segment: Segment | None = None) -> tuple[Figures, Figures]:
        """Challenger and champion on the same rows: if there are enough, those that neither trained on."""
        return self._pair(segment, lambda cell: cell.status != TRAINED or not self._has_unseen_rows)

    def paired_on_newest(self, fewest: int = ENOUGH_ROWS) -> tuple[Figures, Figures]:
        """The same on the newest rows, if there are enough. In a growing source the old rows would hide them."""
        pair = self._pair(None, _is_newest)
        return pair if pair[0].rows >= fewest else self.paired()

    @cached_property
    def basis(self) -> Basis:
        if not self.challenger.was_tested:
            return "training_rows"
        return "same_rows" if self._has_unseen_rows and self.is_tested_like_champion else "own_rows"

    @cached_property
    def has_new_rows(self) -> bool:
        """Whether `live` is known to be of rows that arrived after the champion was trained."""
        return self.live().rows >= FEWEST_ROWS and self._knows_champions_rows

    @property
    def knows_newest_rows(self) -> bool:
        """Not if the source keeps the champion's rows but not the last run's: `newest` is then of many deliveries."""
        keeps_rows = self._of(CHALLENGER, None, lambda cell: cell.status != NEW).rows > 0
        return not (keeps_rows and self.previous) or PREVIOUS in self._recognised

    @cached_property
    def has_mostly_old_rows(self) -> bool:
        """As a growing source has, so that a model of it is slow to follow a change."""
        return 2 * self._of(CHALLENGER, None, lambda cell: cell.status != NEW).rows >= self.own().rows

    @cached_property
    def _knows_champions_rows(self) -> bool:
        if not (self.champion and self.is_comparable):
            return False
        if CHAMPION in self._recognised:
            return True
        # All rows count as new, which is right only if the source was replaced whole.
        sample, files = self.champion.sample, self.champion.version.manifest["files"]
        kept = {(file["path"], file["fingerprint"]) for file in files if file["part"] == "train"}
        if not sample or kept & {(file.path, file.fingerprint) for file in self.run.load(STAGED).files}:
            return False
        return sample.columns == self.sample.columns and not sample.overlaps(self.sample)

    @cached_property
    def _repeats_champions_rows(self) -> bool:
        """Whether the rows after the champion's are those again. Known only by their place, they would pass as new."""
        assert self.champion
        rival, before = self._rivals[CHAMPION], self.champion.verdict.get("deliveries", 1)
        return not rival.sample and rival.rows * self.sample.deliveries == self.run.dataset.rows * before

    @cached_property
    def _has_unseen_rows(self) -> bool:
        unseen = self._of(CHALLENGER, None, lambda cell: cell.status != TRAINED).rows
        return self._knows_champions_rows and unseen >= min(MANY_ROWS, max(self.own().rows / 2, 1))

    def _pair(self, segment: Segment | None, chosen: Callable[[Cell], bool]) -> tuple[Figures, Figures]:
        # A refitted champion has seen more rows, and later ones, than the model that the challenger tests.
        rival = self._rivals.get(CHAMPION)
        who = CHAMPION_TESTED if rival and rival.tested_model else CHAMPION
        theirs = self._of(who, segment, lambda cell: bool(cell.evaluated) and chosen(cell))
        return self._of(CHALLENGER, segment, chosen), theirs

    def _of(self, who: int, segment: Segment | None, chosen: Callable[[Cell], bool]) -> Figures:
        number = self.segments.index(segment) if segment else WHOLE
        if not (cells := tuple(cell for cell in self._tallies if cell[:2] == (who, number) and chosen(cell))):
            return NO_FIGURES
        if cells not in self._figures:
            buckets: dict[int, list[Tally]] = defaultdict(list)
            for cell in cells:
                buckets[cell.bucket].append(self._tallies[cell])
            tallies = [add_tallies(buckets[bucket]) for bucket in sorted(buckets)]
            self._figures[cells] = Figures.of(self._models[who], tallies)
        return self._figures[cells]

    def _add_rival(self, who: int, earlier: Published) -> str | None:
        """Make a version ready to be measured on this run's rows, or else say why it cannot be."""
        kinds = {column.name: column.kind for column in self.run.dataset.features}
        try:
            model, tested_model, sample = earlier.version.model, earlier.version.tested_model, earlier.sample
            _ = earlier.profile, earlier.leak_findings, earlier.shifts, earlier.was_tested
        except HeadframeError as error:
            return f"{_UNREADABLE} ({str(error).partition('. ')[0]})"
        if obstacle := why_unfit(earlier.version, self.run.dataset, self.run.load(STAGED).spec):
            return f"cannot score the new data: {obstacle}"
        if tested_model and any(kinds.get(column.name) != column.kind for column in tested_model.inputs):
            tested_model = sample = None
        if not (sample and sample.identifies_rows and earlier.features.items() <= kinds.items()):
            sample = None
        self._rivals[who] = jobs.Rival(model, tested_model, sample, earlier.reference.rows if earlier.reference else 0)
        return None

    def _measure(self) -> None:
        run, dataset, was_tested = self.run, self.run.dataset, self.challenger.was_tested
        fitted = list(zip(run.load(MODELS), run.fits, strict=True))
        tested = [pair for pair in fitted if pair[1].held_out is not None] if was_tested else fitted[-1:]
        classes = merge(dataset.by_fold[dataset.target.name].values()).categories if dataset.target else {}
        contest = jobs.Contest(
            features=sorted(column.name for column in dataset.features),
            target=[dataset.target.name] if dataset.target else [],
            sample_share=share_to_sample(dataset.rows, classes.values()),
            buckets=jobs.BUCKETS if len(classes) < MANY_CLASSES else FEW_BUCKETS,
            tested=tested,
            part="test" if was_tested else "train",
            recorded_fit=run.fits[-1 if run.job.evaluate.folds else 0],
            rivals=self._rivals,
            segments=[(dataset.segments[column], value) for column, value in self.segments],
        )
        runner = run.for_reading(dataset.size)
        results = dict(runner.map_reduce(jobs.Compare, contest, dataset.file_ranges, dataset.reducers))
        self.sample: RowSample = results.pop(jobs.SAMPLE)
        self.checksum, *firsts = results.pop(jobs.CHECKSUMS).tolist()
        settings = run.job.model_dump(mode="json", include=_DECIDE_THE_MODEL)
        self.inputs = hashlib.sha256(json.dumps([self.checksum, settings]).encode()).hexdigest()[:16]

        self._models = {CHALLENGER: tested[-1][0]} | {who: rival.model for who, rival in self._rivals.items()}
        if (rival := self._rivals.get(CHAMPION)) and rival.tested_model:
            self._models[CHAMPION_TESTED] = rival.tested_model
        self._recognised = set()
        """The rivals whose rows are known: by their hashes, or as the first rows of a source that has grown."""
        for (who, rival), checksum in zip(self._rivals.items(), firsts, strict=True):
            earlier = self.champion if who == CHAMPION else self.previous
            if rival.sample or (earlier and earlier.reference and earlier.reference.checksum == checksum):
                self._recognised.add(who)
        self._tallies: dict[Cell, Tally] = defaultdict(dict)
        for key in sorted(results):
            cell = Cell(*key)
            if CHAMPION not in self._recognised:
                cell = cell._replace(status=NEW)
            elif self._repeats_champions_rows:
                cell = cell._replace(status=TRAINED)
            if PREVIOUS not in self._recognised:
                cell = cell._replace(is_newest=True)
            self._tallies[cell] = add_tallies([self._tallies[cell], results[key]])


def _is_newest(cell: Cell) -> bool:
    return cell.status == NEW and bool(cell.is_newest)
