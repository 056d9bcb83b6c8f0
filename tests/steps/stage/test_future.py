"""Test rows stand for the future: no copy, entity or later day of theirs is among the training rows."""

from collections import defaultdict
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from headframe import HeadframeError
from headframe.core.splits import DRAW, FOLD, NEVER_TESTED, WITHHELD, validation_draws
from headframe.schemas.source import Source
from headframe.starter.guess import guess_job
from tests.steps.stage.staged import staged
from tests.support import train

METHODS = pytest.mark.parametrize("evaluate", [{}, {"folds": 4}], ids=["holdout", "folds"])


def tosses(rows=1_500, seed=0):
    rng = np.random.default_rng(seed)
    return pa.table({**{f"x{n}": rng.random(rows) for n in range(6)}, "y": rng.integers(2, size=rows)})


def customers(count=300, name="customer_id"):
    """Each has a dozen rows that are nearly equal."""
    rng = np.random.default_rng(1)
    rows = tosses(count).take(which := rng.permutation(12 * count) // 12)
    near = {key: rows[key].to_numpy() + rng.normal(0, 1e-3, len(rows)) for key in rows.column_names[:-1]}
    return pa.table({name: which + 5_000, **near, "y": rows["y"]})


def sides_of(keys, outcome, column=FOLD):
    sides = defaultdict(set)
    for key, side in zip(keys, outcome.rows[column].to_pylist(), strict=True):
        sides[key].add(side)
    return sides


def accuracy(folder, table, algorithm="chi", **settings):
    return train(folder, algorithm, table, source={"target": "y"}, **settings).metrics["accuracy"]


@METHODS
@pytest.mark.parametrize("copies", ["twice", "thirty times", "some", "resampled"])
@pytest.mark.parametrize("chunks", ["one", "many"])
def test_copies_share_a_side_and_a_draw(tmp_path, request, evaluate, copies, chunks):
    rows = {
        "twice": np.tile(np.arange(1_500), 2),
        "thirty times": np.tile(np.arange(100), 30),
        "some": np.arange(2_000) % 1_500,
        "resampled": np.random.default_rng(0).integers(400, size=3_000),
    }[copies]
    if chunks == "many":
        request.getfixturevalue("small_chunks")
    outcome = staged(tmp_path, tosses().take(rows), evaluate=evaluate)
    for column in (FOLD, DRAW):
        assert {len(sides) for sides in sides_of(rows, outcome, column).values()} == {1}
    assert np.mean(outcome.rows[FOLD].to_numpy() == 0) == pytest.approx(0.22, abs=0.09)


@METHODS
def test_coin_tosses_delivered_twice_stay_coin_tosses(tmp_path, evaluate):
    assert accuracy(tmp_path, pa.concat_tables([tosses()] * 2), evaluate=evaluate) == pytest.approx(0.5, abs=0.08)


@METHODS
@pytest.mark.parametrize(("flags", "times"), [(3, 1), (3, 2), (8, 1)])
def test_rows_that_are_equal_by_chance_are_on_both_sides(tmp_path, evaluate, flags, times):
    bits = np.random.default_rng(0).integers(2, size=(flags, 10_000))
    table = pa.table({**{f"q{n}": np.array(["no", "yes"])[each] for n, each in enumerate(bits)}, "y": bits.sum(0) % 2})
    outcome = staged(tmp_path, pa.concat_tables([table] * times), evaluate=evaluate)
    assert min(map(len, sides_of([*map(tuple, bits.T)] * times, outcome).values())) > 1
    assert flags > 3 or accuracy(tmp_path, table, evaluate=evaluate) == 1


@METHODS
@pytest.mark.long
def test_a_customers_rows_are_on_one_side(tmp_path, evaluate):
    table = customers()
    outcome = staged(tmp_path, table, evaluate=evaluate)
    assert {len(sides) for sides in sides_of(table["customer_id"].to_pylist(), outcome, DRAW).values()} == {1}
    assert any("grouped by 'customer_id'" in note for note in outcome.run.step.notes)
    assert accuracy(tmp_path, table, evaluate=evaluate) == pytest.approx(0.5, abs=0.17)
    assert accuracy(tmp_path / "mixed", table, evaluate=evaluate | {"group": False}) > 0.9


@pytest.mark.parametrize("name", ["loan_id", "customer_id"])
def test_an_id_that_the_job_ignores_groups_rows_too(tmp_path, name):
    ids = [f"L{value}" for value in customers()["customer_id"].to_pylist()]
    outcome = staged(tmp_path, customers().set_column(0, name, pa.array(ids)), source={"ignore": name})
    assert {len(sides) for sides in sides_of(ids, outcome).values()} == {1}


@pytest.mark.parametrize("spelling", [int, "P{}".format])
@pytest.mark.parametrize(("name", "is_grouped"), [("Police_ID", True), ("pumpId", True), ("product_id", False)])
def test_a_repeated_id_is_no_feature_unless_it_is_a_catalogues(tmp_path, name, is_grouped, spelling):
    ids = [spelling(value) for value in customers()["customer_id"].to_pylist()]
    outcome = staged(tmp_path, customers().set_column(0, name, pa.array(ids)))
    assert (name not in [column.name for column in outcome.run.dataset.features]) == is_grouped
    assert ({len(sides) for sides in sides_of(ids, outcome).values()} == {1}) == is_grouped


def test_an_id_that_stands_for_nobody_groups_nothing(tmp_path):
    table = customers()
    ids = np.where(np.arange(len(table)) % 3, table["customer_id"], 0)
    sides = sides_of(ids, staged(tmp_path, table.set_column(0, "customer_id", pa.array(ids))))
    assert [key for key in sides if len(sides[key]) > 1] == [0]


@pytest.mark.parametrize(("evaluate", "folds"), [({}, [-1, -1, -1, -1, 0]), ({"folds": 5}, [0, 1, 2, 3, 4])])
def test_a_few_chosen_groups_fill_every_side(tmp_path, evaluate, folds):
    site = np.arange(1_500) % 5
    outcome = staged(tmp_path, tosses().add_column(0, "site", pa.array(site)), evaluate={"group": "site", **evaluate})
    assert sorted(fold for sides in sides_of(site, outcome).values() for fold in sides) == folds
    assert "site" not in outcome.staged.profiles


def test_validation_draws_are_even_among_the_training_rows(tmp_path):
    rows = staged(tmp_path, tosses(5_000), evaluate={"holdout": 0.5}).rows
    draws = validation_draws(rows.filter(rows[FOLD].to_numpy() != 0).combine_chunks().to_batches()[0])
    assert np.histogram(draws, 5, (0, 1))[0] == pytest.approx([500] * 5, abs=80)


def daily(spell=str, unlabelled=()):
    day = np.random.default_rng(0).permutation(1_500) // 75
    table = tosses().add_column(0, "day", pa.array([spell(date(2027, 1, 1) + timedelta(int(each))) for each in day]))
    return day, table.set_column(7, "y", pa.array(table["y"].to_numpy(), mask=np.isin(day, unlabelled)))


@pytest.mark.parametrize(
    "spell",
    [lambda day: day, str, "{:%d/%m/%Y}".format, "{:%m/%d/%y} 9:30".format, "{:%d-%b-%Y}".format, date.toordinal],
    ids=range(6),
)
def test_the_newest_rows_are_tested_in_any_spelling(tmp_path, spell):
    day, table = daily(spell)
    outcome = staged(tmp_path, table, evaluate={"time": "day"})
    assert outcome.rows[FOLD].to_pylist() == np.where(day >= 16, 0, NEVER_TESTED).tolist()
    assert "day" not in outcome.staged.profiles


def test_dates_that_read_two_ways_need_their_format(tmp_path):
    day, table = daily("{:%d/%m/%Y}".format)
    early = table.filter(day < 10)
    with pytest.raises(HeadframeError, match=r"%d/%m/%Y or as %m/%d/%Y. Set source.date_format"):
        staged(tmp_path, early, evaluate={"time": "day"})
    outcome = staged(tmp_path, early, evaluate={"time": "day"}, source={"date_format": "%d/%m/%Y"})
    assert np.array_equal(outcome.rows[FOLD].to_numpy() == 0, day[day < 10] >= 8)


def test_the_newest_rows_may_wait_for_their_target_and_older_ones_may_not(tmp_path):
    record = staged(tmp_path, daily(unlabelled=[18, 19])[1], evaluate={"time": "day"}).staged
    assert (record.rows_read, record.rows_pending, record.rows_rejected) == (1_500, 150, 0)
    with pytest.raises(HeadframeError, match="Rejected 75 of"):
        staged(tmp_path, daily(unlabelled=[3, 19])[1], evaluate={"time": "day"})


@pytest.mark.parametrize("by", ["group", "copies"])
def test_under_time_nothing_tested_has_a_past_in_training(tmp_path, by):
    (day, table), owner = daily(), np.arange(1_500) % 300
    if by == "copies":
        table = tosses().take(owner).add_column(0, "day", table["day"])
    evaluate = {"time": "day"} | ({"group": "owner"} if by == "group" else {})
    outcome = staged(tmp_path, table.add_column(0, "owner", pa.array(owner)), evaluate=evaluate)
    folds = outcome.rows[FOLD].to_numpy()
    assert set(folds) == {0, NEVER_TESTED, WITHHELD}
    assert not set(owner[folds == 0]) & set(owner[folds == NEVER_TESTED])
    assert day[folds == 0].min() > day[folds == NEVER_TESTED].max()


def test_with_time_the_figure_is_the_next_days(tmp_path):
    rng, day = np.random.default_rng(0), np.arange(6_000) // 600
    x, centre = rng.random((2, 6_000)), rng.random((2, 10))
    # Each day's customers are of one kind, and that day's behaviour is its own.
    table = pa.table({"day": day, "a": centre[0, day] + x[0] / 50, "b": x[1], "y": (x[1] > 0.5) ^ (day % 2 == 0)})
    assert accuracy(tmp_path, table, evaluate={"time": "day"}) < 0.75 < accuracy(tmp_path / "random", table)


def test_baskets_by_row_take_time_and_segments(tmp_path):
    order = np.arange(600) // 3
    table = pa.table({"order": order, "sku": np.arange(600) % 7, "day": order // 20, "shop": order % 2})
    source, evaluate = {"target": None, "basket": 0, "item": 1}, {"holdout": 0.2, "time": "day", "segments": "shop"}
    outcome = staged(
        tmp_path, table, algorithm="apriori", params={"min_support": 0.5}, source=source, evaluate=evaluate
    )
    assert outcome.rows[FOLD].to_pylist() == [NEVER_TESTED] * 160 + [0] * 40
    dataset = outcome.run.dataset
    assert dataset.by_fold[dataset.segments["shop"]][0].categories == {"0": 20, "1": 20}


@pytest.mark.parametrize(
    ("evaluate", "message"),
    [
        ({"group": "dai"}, "evaluate.group: .* no column 'dai'. Did you mean 'day'"),
        ({"segments": ["x0"], "time": "y"}, "evaluate.time names the target"),
        ({"group": "day", "folds": 30}, "20 group.* testing needs 30"),
    ],
)
def test_a_wrong_setting_is_explained(tmp_path, evaluate, message):
    with pytest.raises(HeadframeError, match=message):
        staged(tmp_path, daily()[1], evaluate=evaluate)


def test_init_proposes_group_and_time(tmp_path):
    for day in range(1, 15):
        (tmp_path / f"{day}.csv").write_text("Claim Date,x,y\n" + f"{day:02d}.12.2026,1,a\n" * 1_000)
    assert guess_job(Source(path=str(tmp_path))).evaluate == {"time": "Claim Date"}
    assert guess_job(Source(path=str(tmp_path / "1.csv"))).evaluate == {"# time": "Claim Date"}
    table = customers(125).add_column(1, "birth_date", daily()[1]["day"]).add_column(2, "order_date", daily()[1]["day"])
    pyarrow.csv.write_csv(table, tmp_path / "a.csv")
    assert guess_job(Source(path=str(tmp_path / "a.csv"))).evaluate == {"group": "customer_id", "time": "order_date"}
