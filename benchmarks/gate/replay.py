"""Running a history through Headframe's public interface, and its candidates past the other policies."""

import subprocess
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import headframe
from benchmarks.gate import faults
from benchmarks.gate.histories import LEARNS, History
from benchmarks.gate.policies import POLICIES, Delivery, Figures, Match
from benchmarks.gate.scoring import CRASHED, ORACLE, OURS, Run, explained
from benchmarks.gate.worlds import TARGET, hide_one, to_arrow
from benchmarks.harness import HEADFRAME

FIRST_DATE = datetime(2026, 3, 2, tzinfo=UTC)
HELD_OUT = 0.2
SAMPLED = 100_000
"""The most rows, or items of baskets, from which 0.2.0's figures of the training data are taken."""
NAME = "job"

Files = dict[str, pd.DataFrame]


def deliveries(history: History) -> Iterator[tuple[Files, pd.DataFrame]]:
    """Each day's source, and further rows with the same fault: the other policies' held-out rows."""
    files: Files = {}
    extra: list[pd.DataFrame] = []
    for number, day in enumerate(history.days[:-1]):
        random = np.random.default_rng([day.world.seed, 5, number])
        if day.fault not in (faults.STALE, faults.ROLLBACK):
            if not history.cumulative:
                files, extra = {}, []
            files[f"day-{number + 1:02}"] = day.world.draw(day.world.rows, random)
            extra.append(day.world.draw(round(HELD_OUT * day.world.rows), random))
        source, held_out = dict(files), pd.concat(extra, ignore_index=True)
        if day.fault == faults.TWICE:
            source[f"{max(files)}-copy"] = files[max(files)]
        elif day.fault == faults.SLIDE:
            share = faults.SLIDE_STEP * day.nth
            source = {name: faults.shuffle(frame, random, share) for name, frame in files.items()}
            held_out = faults.shuffle(held_out, random, share)
        elif spoil := faults.FAULTS[LEARNS[history.algorithm]].get(day.fault):
            source, held_out = {name: spoil(frame, random) for name, frame in files.items()}, spoil(held_out, random)
        yield source, held_out


class Replay:
    """Candidates and champions are known by the number of the day that trained them, from 0."""

    def __init__(self, history: History, folder: Path) -> None:
        self.history, self.folder, self.kind = history, folder, LEARNS[history.algorithm]
        self.models: dict[int, headframe.PublishedModel] = {}
        self.facts: dict[int, Delivery] = {}
        self.lineages: dict[str, list[int]] = {name: [] for name in (*POLICIES, ORACLE)}
        self.written: Files = {}
        self.truth = cache(lambda number: history.days[number].world.truth())
        self.quality = cache(self._quality)

    def runs(self) -> Iterator[Run]:
        ours = None
        for number, (source, held_out) in enumerate(deliveries(self.history)):
            day, date = self.history.days[number], FIRST_DATE + timedelta(number)
            date = date.replace(year=faults.WRONG_YEARS.get(day.fault, date.year))
            if day.fault == faults.ROLLBACK:
                self._roll_back(number - 1, ours)
            rows = self._write(source)
            reason = self._train(number, date)
            if number in self.models:
                self._judge(number, date, rows, source, held_out)
            ours = self._champion()
            champions = {OURS: ours} | {name: [None, *lineage][-1] for name, lineage in self.lineages.items()}
            served = {name: self.quality(champion, number + 1) for name, champion in champions.items()}
            yield Run(
                fault=day.fault,
                change=day.change,
                weekend=day.weekend,
                excused=day.excused,
                reason=reason,
                skill=self.quality(number, number)[0] if number in self.models else None,
                champions=champions,
                served={name: skill for name, (skill, _) in served.items()},
                accuracy={name: accuracy for name, (_, accuracy) in served.items() if self.kind == "classes"},
            )

    def job(self, number: int) -> dict[str, Any]:
        job = {"name": NAME, "algorithm": self.history.algorithm, "source": {"path": str(self.folder / "source")}}
        if self.kind == "baskets":
            return job | {"params": {"min_support": 0.01}}
        job["source"] |= {"target": TARGET, "ignore": list(self.history.days[number].ignore)}
        return job

    def _write(self, source: Files) -> int:
        """Bring the source's folder up to date, leaving unchanged files alone, and count its rows."""
        folder = self.folder / "source"
        folder.mkdir(parents=True, exist_ok=True)
        for name in self.written.keys() - source.keys():
            (folder / f"{name}.parquet").unlink()
        for name, frame in source.items():
            if frame is not self.written.get(name):
                pq.write_table(to_arrow(frame), folder / f"{name}.parquet", use_dictionary=False)
        self.written = source
        return sum(pq.read_metadata(path).num_rows for path in folder.iterdir())

    def _train(self, number: int, date: datetime) -> str:
        """Run the job, keep its candidate, and return the verdict's words."""
        job, store = self.job(number), self.folder / "store"
        try:
            result = headframe.run(job, store=store, data_time=date)
            reason = result.reason
        except Exception as error:
            ended = "Stopped" if isinstance(error, headframe.HeadframeError) else f"{CRASHED} {type(error).__name__}"
            # The other policies still need today's candidate. An empty store has no champion to stop it.
            reason, store = f"{ended}: {error}", self.folder / f"spare-{number}"
            try:
                result = headframe.run(job, store=store, overrides={"drift.accept": True})
            except Exception:
                return reason
        self.models[number] = headframe.load(NAME, store=store, version=result.version)
        return reason

    def _champion(self) -> int | None:
        pointer = self.folder / "store" / NAME / "champion.parquet"
        version = pq.read_table(pointer)["version"][0].as_py() if pointer.exists() else None
        return next((number for number, model in self.models.items() if model.version == version), None)

    def _roll_back(self, unwanted: int, ours: int | None) -> None:
        if ours == unwanted:
            # It fails, harmlessly, if there is no earlier champion.
            subprocess.run([HEADFRAME, "rollback", NAME, "--store", self.folder / "store"], capture_output=True)
        for name in POLICIES:
            if self.lineages[name][1:][-1:] == [unwanted]:
                self.lineages[name].pop()

    def _judge(self, number: int, date: datetime, rows: int, source: Files, held_out: pd.DataFrame) -> None:
        """Let each of the other policies, and the oracle, decide."""
        ignored = list(self.history.days[number].ignore)
        files = [frame for name, frame in source.items() if not name.endswith("copy")]
        sample = pd.concat([frame[: SAMPLED // len(files)] for frame in files], ignore_index=True).drop(columns=ignored)
        test = self._exam(held_out.drop(columns=ignored))
        train = self._exam(sample) if self.kind == "baskets" else None

        @cache
        def figures(model: int) -> tuple[Any, Any]:
            trained = train and self._figures(model, *train)
            return self._figures(model, *test), trained and trained | {"rows": rows}

        self.facts[number] = Delivery(date, rows, sample.isna().mean().to_dict(), *figures(number))
        sound = next((facts.held_out for n, facts in self.facts.items() if not self.history.days[n].fault), None)
        for name, passes in POLICIES.items():
            lineage = self.lineages[name]
            if not lineage or passes(Match(self.facts[number], self.facts[lineage[-1]], *figures(lineage[-1]), sound)):
                lineage.append(number)
        best = self.lineages[ORACLE]
        if not best or self.quality(number, number + 1)[0] >= self.quality(best[-1], number + 1)[0]:
            best.append(number)

    def _exam(self, frame: pd.DataFrame) -> tuple[pa.Table, np.ndarray]:
        if self.kind == "baskets":
            return hide_one(frame)
        return to_arrow(frame.drop(columns=TARGET)), frame[TARGET].to_numpy()

    def _predict(self, model: int | None, rows: pa.Table) -> pa.Table | None:
        try:
            return self.models[model].predict(rows) if model is not None else None
        except headframe.HeadframeError:
            return None

    def _figures(self, model: int, rows: pa.Table, answers: np.ndarray) -> Figures | None:
        if (scores := self._predict(model, rows)) is None:
            return None
        figures = {"rows": len(answers)}
        if self.kind == "baskets":
            return figures | {"hit_rate": _hit_rate(scores, answers)}
        predicted = scores["prediction"].to_numpy()
        if self.kind == "numbers":
            error = np.mean((predicted - answers) ** 2)
            return figures | {"rmse": np.sqrt(error), "r2": 1 - error / answers.var()}
        return figures | {
            "accuracy": np.mean(predicted == answers),
            "majority_share": np.bincount(answers).max() / len(answers),
        }

    def _quality(self, model: int | None, number: int) -> tuple[float, float]:
        """A model's skill on a day's true data, and a classifier's expected accuracy. No scores count as guessing."""
        rows, truth = self.truth(number)
        if (scores := self._predict(model, rows)) is None:
            return 0.0, float(truth.mean(axis=0).max())
        if self.kind == "baskets":
            return _hit_rate(scores, truth), 0.0
        predicted = scores["prediction"].to_numpy()
        if self.kind == "numbers":
            return explained(predicted, truth), 0.0
        chances = [pc.map_lookup(scores["probabilities"], str(label), "first") for label in range(truth.shape[1])]
        probabilities = np.column_stack([column.fill_null(0).to_numpy() for column in chances])
        return explained(probabilities, truth), float(truth[np.arange(len(truth)), predicted].mean())


def _hit_rate(scores: pa.Table, hidden: np.ndarray) -> float:
    advice = scores["prediction"].combine_chunks()
    hits = advice.flatten().cast(pa.int64()).to_numpy() == hidden[advice.value_parent_indices().to_numpy()]
    return int(hits.sum()) / max(len(hidden), 1)
