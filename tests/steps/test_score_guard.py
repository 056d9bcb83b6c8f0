import json
import shutil
import subprocess
import sys

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import headframe
from headframe import HeadframeError
from headframe.cli import main
from headframe.steps.score import runs
from headframe.steps.score.sample import PREDICTION, Sampler, merge_samples
from tests.registry.small_store import KEPT
from tests.support import train


def loans(rows, seed, region=None, income=1.0):
    """Only customers in the south have a `rating`, and they earn more."""
    rng = np.random.default_rng(seed)
    south = rng.random(rows) < 0.6 if region is None else np.full(rows, region == "south")
    earned, debt = rng.normal(40 + 25 * south, 8), rng.uniform(0, 60, rows)
    return pa.table(
        {
            "region": np.where(south, "south", "north"),
            "income": earned * income,
            "debt": debt,
            "rating": pa.array(rng.normal(5, 1, rows), mask=~south),
            "loss": 3 * debt - earned + rng.normal(size=rows),
        }
    )


def emptied(table, name, share=1.0):
    values = pa.array(table[name].to_numpy(), table[name].type, mask=np.arange(len(table)) < share * len(table))
    return table.set_column(table.column_names.index(name), name, values)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guard")
    train(folder, "curve", loans(3000, 0), source={"target": "loss"}, drift={"accept": True})
    return folder / "store"


@pytest.fixture
def score(tmp_path, store, trained):
    shutil.copytree(trained, store)

    def score(table, folder="in", **overrides):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        pyarrow.csv.write_csv(table, tmp_path / folder / "new.csv")
        options = {"store": store, "overwrite": True, "overrides": {"drift": overrides} if overrides else None}
        return headframe.score("job", tmp_path / folder, tmp_path / "scores", **options)

    return score


def test_a_feature_that_arrives_empty_stops_scoring_until_it_is_accepted(score, tmp_path, store, capsys):
    assert score(loans(500, 1)).warnings == []
    earlier = pq.read_table(tmp_path / "scores")
    with pytest.raises(HeadframeError, match=r"missing_gained: 'debt' is missing in 100% of rows, against 0%") as error:
        score(emptied(loans(800, 2), "debt"))
    assert pq.read_table(tmp_path / "scores") == earlier
    assert {path.name for path in tmp_path.iterdir()} == {"in", "scores", "store"}
    [(file, column)] = duckdb.sql(
        f"select filename, \"column\" from '{store}/job/scoring/findings/*.parquet' "
        "where not success and severity = 'stop'"
    ).fetchall()
    assert column == "debt" and file in str(error.value)

    command = ["score", "job", str(tmp_path / "in"), "--output", str(tmp_path / "again"), "--store", str(store)]
    assert main(command) == 1
    assert main([*command, "--set", "drift.accept=true", "--json"]) == 0
    scored = json.loads(capsys.readouterr().out)
    assert scored["rows"] == 800 and "'debt' is missing" in scored["warnings"][0]
    outcomes = pq.read_table(store / "job/scoring/runs")["outcome"].to_pylist()
    assert outcomes == ["scored", "stopped", "stopped", "accepted"]


@pytest.mark.parametrize("algorithm", ["chi", "cpbpnn", "ebat"])
def test_every_classifier_is_guarded(tmp_path, store, algorithm):
    table = loans(600, 0)
    table = table.set_column(4, "loss", [table["loss"].to_numpy() > 60])
    train(tmp_path, algorithm, table, source={"target": "loss"})
    pq.write_table(emptied(table, "debt"), tmp_path / "new.parquet")
    assert headframe.score("job", tmp_path / "data.parquet", tmp_path / "a", store=store).warnings == []
    with pytest.raises(HeadframeError, match="'debt' is missing"):
        headframe.score("job", tmp_path / "new.parquet", tmp_path / "b", store=store)


def test_new_item_codes_warn_about_the_items_and_the_recommendations(tmp_path, store):
    def baskets(name, prefix, count):
        lines = [f"{prefix}tea,{prefix}milk", f"{prefix}jam,{prefix}bread", f"{prefix}tea", f"{prefix}jam"] * count
        (tmp_path / name).write_text("\n".join(lines))
        return tmp_path / name

    train(tmp_path, "apriori", baskets("old.csv", "", 100), params={"min_support": 0.1, "min_confidence": 0.3})
    assert headframe.score("job", baskets("a.csv", "", 60), tmp_path / "a", store=store).warnings == []
    warnings = "\n".join(headframe.score("job", baskets("b.csv", "x", 60), tmp_path / "b", store=store).warnings)
    assert "100% of the values of 'items' are new" in warnings and "The predictions have moved" in warnings


def test_the_thresholds_are_those_of_training(score):
    [warning] = score(emptied(loans(900, 1), "debt", 0.29)).warnings
    assert "drift.missing_gained.warn is 0.05" in warning
    with pytest.raises(HeadframeError, match=r"drift.missing_gained.stop is 0.3"):
        score(emptied(loans(900, 2), "debt", 0.31))
    assert score(emptied(loans(900, 3), "debt", 0.31), missing_gained={"stop": 0.5}).rows == 900


def test_a_lasting_change_is_accepted_on_the_third_fresh_input_and_repeats_do_not_count(score):
    for seed in (1, 1, 1, 2, 2):
        with pytest.raises(HeadframeError, match="'debt' is missing"):
            score(emptied(loans(300, seed), "debt"))
    score(loans(3, 9))
    for seed in (3, 4):
        assert "'debt' is missing" in score(emptied(loans(300, seed), "debt")).warnings[0]
    with pytest.raises(HeadframeError, match="'income' is missing"):
        score(emptied(emptied(loans(300, 5), "debt"), "income"))


def test_predictions_are_compared_with_earlier_runs_even_of_another_version(score, tmp_path, store):
    score(loans(1000, 1))
    train(tmp_path, "curve", loans(3000, 7), source={"target": "loss"}, promote={"mode": "always"})
    assert score(loans(1000, 2)).warnings == []
    with pytest.raises(HeadframeError, match=r"shift: The predictions have moved by \d"):
        score(loans(1000, 3, income=100), shift={"stop": 1})
    # The stopped run sets no standard.
    assert "The predictions have moved" in score(loans(1000, 4, income=100)).warnings[-1]
    assert score(loans(1000, 5)).warnings == []


def test_small_files_raise_no_false_alarm(score):
    score(loans(1000, 99))
    sizes = [1, 2, 3, 5, 10, 20, 30, 50, 100, 200] * 4
    assert [line for seed, rows in enumerate(sizes) for line in score(loans(rows, seed)).warnings] == []
    assert score(emptied(loans(5, 1), "debt")).warnings == []
    with pytest.raises(HeadframeError, match="'debt' is missing"):
        score(emptied(loans(15, 1), "debt"))


def test_a_partition_may_differ_from_the_whole_but_only_as_a_part_of_it_could(score):
    for seed, region in enumerate(["north", "south"] * 2):
        assert score(loans(1000, seed, region), f"region={region}").warnings == []
    with pytest.raises(HeadframeError, match="'debt' is missing"):
        score(emptied(loans(1000, 6, "north"), "debt"), "region=north")
    assert "'income' has moved" in score(loans(1000, 7, "north", income=100), "region=north").warnings[0]


def test_a_segment_needs_no_folder_but_cannot_hide_an_empty_column(score):
    [warning] = score(loans(1000, 1, "north")).warnings
    assert "'region' has moved" in warning
    for region in ("south", None):
        with pytest.raises(HeadframeError, match="'rating' is missing"):
            score(emptied(loans(1000, 2, region), "rating"))
    with pytest.raises(HeadframeError, match=r"(?s)'region' is missing.*'rating' is missing"):
        score(emptied(emptied(loans(1000, 3), "rating"), "region"))


def test_only_a_segment_that_lacked_a_column_in_training_excuses_it(tmp_path, store):
    rng, rows = np.random.default_rng(0), 4000
    age, day, pay, tip = rng.integers(20, 80, rows), rng.choice(list("mtwhfsu"), rows), *rng.normal(size=(2, rows))
    gaps = {"pay": pa.array(pay, mask=age >= 65), "tip": pa.array(tip, mask=rng.random(rows) < 0.2)}
    table = pa.table({"age": age, "day": day, **gaps, "spend": age / 10 + pay + tip + (day == "s")})
    train(tmp_path, "curve", table, source={"target": "spend"})

    def score(rows, folder):
        (tmp_path / folder).mkdir()
        pq.write_table(rows, tmp_path / folder / "new.parquet")
        return headframe.score("job", tmp_path / folder, tmp_path / "scores", store=store, overwrite=True)

    assert "missing_gained.stop" not in str(score(table.filter(age >= 65), "retired").warnings)
    with pytest.raises(HeadframeError, match="'tip' is missing"):
        score(emptied(table.filter(day == "m"), "tip"), "day=m")


def test_a_segment_shows_in_a_column_that_the_model_dropped(tmp_path, store):
    def rated(rows, seed, region=None):
        table = loans(rows, seed, region)
        return table.select(["region", "rating"]).append_column("good", [table["rating"].to_numpy() > 5])

    def score(table):
        pyarrow.csv.write_csv(table, tmp_path / "new.csv")
        return headframe.score("job", tmp_path / "new.csv", tmp_path / "scores", store=store, overwrite=True)

    train(tmp_path, "chi", rated(3000, 0), source={"target": "good"})
    assert list(headframe.load("job", store=store).inputs) == ["rating"]
    assert score(rated(500, 1, "north").rename_columns({"region": "REGION"})).warnings == []
    (folder := tmp_path / "region=north").mkdir()
    pq.write_table(rated(500, 4, "north").drop_columns("region"), folder / "new.parquet")
    assert headframe.score("job", folder, tmp_path / "north", store=store).warnings == []
    assert score(rated(500, 2).drop_columns("region")).rows == 500
    with pytest.raises(HeadframeError, match="'rating' is missing"):
        score(emptied(rated(500, 3), "rating"))


def test_a_version_that_does_not_know_its_segments_allows_what_one_could_explain(score, store):
    [file] = store.glob("job/versions/*/profile/*")
    pq.write_table(pq.read_table(file).drop_columns("missing_by"), file)
    assert score(loans(1000, 1, "north")).rows == 1000
    with pytest.raises(HeadframeError, match="'rating' is missing"):
        score(emptied(loans(1000, 2), "rating"))


def test_a_new_champion_that_predicts_differently_only_warns(score, tmp_path):
    score(loans(1000, 1))
    table = loans(3000, 7)
    table = table.set_column(4, "loss", [table["loss"].to_numpy() + 500])
    train(tmp_path, "curve", table, source={"target": "loss"}, promote={"mode": "always"})
    [warning] = score(loans(1000, 2), shift={"stop": 1}).warnings
    assert "The predictions have moved" in warning


def test_an_unseen_category_and_a_folder_for_each_day_stop_nothing(score):
    table = loans(1000, 1, "south").set_column(0, "region", [["east"] * 1000])
    assert "such as 'east'" in " ".join(score(table, "region=east/day=1").warnings)
    assert "The predictions have moved" in score(loans(1000, 2, income=100), "day=2").warnings[-1]


def test_a_record_that_is_damaged_or_cannot_be_written_neither_blocks_nor_blinds(score, store, monkeypatch):
    monkeypatch.setattr(runs, "KEPT_RUNS", 2)
    for seed in range(3):
        score(loans(200, seed))
    kept = sorted((store / "job/scoring").glob("*/*"))
    assert [file.name[:8] for file in kept] == ["00000002", "00000003"] * 2
    kept[-1].write_bytes(b"PAR1")
    shutil.rmtree(store / "job/scoring/findings")
    (store / "job/scoring/findings").write_text("not a folder")
    assert score(loans(200, 4)).findings is None
    with pytest.raises(HeadframeError, match="'debt' is missing"):
        score(emptied(loans(200, 5), "debt"))


@pytest.mark.parametrize(("key", "message"), [("params.degree", "only keys of drift"), ("drift.acept", "'accept'")])
def test_a_wrong_override_is_named(trained, tmp_path, key, message):
    with pytest.raises(HeadframeError, match=message):
        headframe.score("job", "new.csv", tmp_path / "scores", store=trained, overrides={key: 1})


@pytest.mark.parametrize("release", sorted(file.name for file in KEPT.iterdir()))
def test_versions_of_earlier_releases_are_guarded(tmp_path, store, release):
    shutil.unpack_archive(KEPT / release, tmp_path)
    (tmp_path / "new.csv").write_text("rpm,density,make\n" + ",1.0,arden\n" * 50)
    with pytest.raises(HeadframeError, match="'rpm' is missing in 100%"):
        headframe.score("pumps", tmp_path / "new.csv", tmp_path / "scores", store=store)


def test_scoring_does_not_import_great_expectations(score, tmp_path, store):
    score(loans(200, 1))
    script = "import sys, headframe; headframe.score('job', 'in', 'out', store='store'); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path, check=True)
    assert "great_expectations" not in done.stdout.split()


def test_the_sample_is_uniform_over_unequal_tasks_and_batches():
    parts, start = [], 0
    for task, sizes in enumerate([[60_000, 7, 60_000], [500], [20_000] * 4]):
        sampler = Sampler(task, 3, 1)
        for size in sizes:
            rows = np.arange(start, start := start + size)
            batch = pa.record_batch({"x": pa.array(rows, mask=rows % 10 == 0)})
            sampler.add(batch, pa.array(rows), batch)
        parts.append(merge_samples(sampler.parts))
    sample = merge_samples(parts)
    assert (sample.rows, sample.missing.tolist()) == (start, [20_051, 0])
    counts = np.histogram(sample.table[PREDICTION], 10, (0, start))[0]
    assert 5000 < counts.sum() < 10_000 and counts == pytest.approx([counts.mean()] * 10, rel=0.15)
