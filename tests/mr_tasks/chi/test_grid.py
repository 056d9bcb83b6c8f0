"""Chi's grid through the whole pipeline."""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from sklearn.datasets import load_digits

import headframe
from examples import poker
from tests.mr_tasks.chi import paper
from tests.support import public, published, train

ALL_ROWS = {"holdout": 0}


def chi(folder, data, target="y", params=(), **settings):
    settings["params"] = {"rule_base": "grid", **dict(params)}
    return train(folder, "chi", data, source={"target": target, **settings.pop("source", {})}, **settings)


def blobs(rows=640, seed=0):
    random = np.random.default_rng(seed)
    classes = random.integers(3, size=rows)
    features = random.normal(classes * [[1.5], [-1], [0]], 1)
    return pa.table([*features, classes], ["a", "b", "noise", "y"])


def rule_base(result):
    rules = published(result, "model/rules").to_pylist()
    return {tuple(rule["label_ids"]): (int(rule["consequent"]), rule["weight"]) for rule in rules}


def papers_view(table):
    rows = np.column_stack(table.columns[:-1])
    return paper.memberships(rows, rows.min(axis=0), rows.max(axis=0), 3), table["y"].to_numpy()


def test_exact_fusion_is_the_serial_algorithm_at_any_number_of_splits(tmp_path):
    bases = [
        rule_base(chi(tmp_path / str(splits), blobs(), params={"select": False}, splits=splits, evaluate=ALL_ROWS))
        for splits in (1, 8, 32)
    ]
    assert bases[0] == bases[1] == bases[2] == paper.approximately(paper.learn(*papers_view(blobs())))


@pytest.mark.parametrize("fusion", ["exact", "max", "ave"])
def test_several_reducers_give_the_model_of_one(tmp_path, monkeypatch, fusion):
    settings = {"params": {"select": False, "fusion": fusion}, "splits": 8, "evaluate": {"folds": 2}}
    one = chi(tmp_path / "one", blobs(), **settings)
    monkeypatch.setattr("headframe.infra.mapreduce.TASKS_PER_REDUCER", 1)
    several = chi(tmp_path / "several", blobs(), **settings)
    assert (published(several, "model/rules"), several.metrics) == (published(one, "model/rules"), one.metrics)


def test_selection_does_not_depend_on_the_splits(tmp_path, monkeypatch):
    monkeypatch.setattr("headframe.mr_tasks.chi.grid.jobs.SAMPLE_ROWS", 2500)
    first, second = (chi(tmp_path / str(splits), blobs(6000), splits=splits) for splits in (1, 8))
    for table in ("model/rules", "model/labels"):
        assert published(first, table) == published(second, table)


@pytest.mark.parametrize(("fusion", "combine"), [("max", max), ("ave", np.mean)])
def test_the_papers_fusions(tmp_path, fusion, combine):
    memberships, classes = papers_view(blobs())
    weights = defaultdict(lambda: defaultdict(list))
    for rows in np.split(np.arange(640), 4):
        for antecedent, (label, weight) in paper.learn(memberships[rows], classes[rows]).items():
            weights[antecedent][label].append(weight)
    expected = {
        antecedent: max(
            ((label, combine(found)) for label, found in sorted(by_class.items())), key=lambda rule: rule[1]
        )
        for antecedent, by_class in weights.items()
    }
    params = {"labels": 3, "fusion": fusion, "select": False}
    result = chi(tmp_path, blobs(), params=params, splits=4, shuffle=False, evaluate=ALL_ROWS)
    assert rule_base(result) == paper.approximately(expected)


def test_rules_read_as_sentences_and_missing_values_keep_their_rows(tmp_path):
    table = pa.table(
        {
            "age": [20.0, 60, None] * 4,
            "plan": ["basic", None, "gold"] * 4,
            "same": [1] * 12,
            "y": ["yes", "no", "no"] * 4,
        }
    )
    result = chi(tmp_path, table, params={"select": False}, evaluate=ALL_ROWS)
    assert set(published(result, "model/rules")["text"].to_pylist()) == {
        "IF age is low AND plan is basic THEN y is yes",
        "IF age is high AND plan is missing THEN y is no",
        "IF age is missing AND plan is gold THEN y is no",
    }
    new = headframe.load("job", store=tmp_path / "store").predict({"age": [19, 21], "plan": ["basic", "platinum"]})
    assert new.select(["prediction", "covered", "unseen_category"]).to_pylist() == [
        {"prediction": "yes", "covered": True, "unseen_category": False},
        {"prediction": "yes", "covered": False, "unseen_category": True},
    ]


@pytest.mark.parametrize("select", [True, False])
@pytest.mark.parametrize(("classes", "rules"), [(list("aab") * 4, 1), (list("ab") * 6, 0)])
def test_constant_features_give_the_majority(tmp_path, select, classes, rules):
    table = pa.table({"x": [1.0] * 12, "y": classes})
    result = chi(tmp_path, table, params={"select": select}, evaluate=ALL_ROWS, promote={"mode": "always"})
    assert result.metrics["rules"] == rules
    assert set(headframe.load("job", store=tmp_path / "store").predict(table)["prediction"].to_pylist()) == {"a"}


def test_the_test_rows_shape_nothing(tmp_path):
    def rules_with(test, name):
        pq.write_table(test, tmp_path / f"{name}.parquet")
        result = chi(tmp_path / name, blobs(), evaluate={"test": str(tmp_path / f"{name}.parquet")})
        rules = published(result, "model/rules").drop_columns(["coverage", "precision", "lift"])
        return rules, published(result, "model/labels")

    wild = blobs(seed=2).set_column(0, "a", pc.multiply(blobs(seed=3)["a"], 1000))
    assert rules_with(blobs(seed=1), "tame") == rules_with(wild, "wild")


@pytest.mark.parametrize("reasoning", ["winner", "additive"])
def test_reasons_are_the_strongest_rules_and_figures_are_of_matching_degrees(tmp_path, reasoning):
    table = blobs()
    result = chi(tmp_path, table, params={"select": False, "reasoning": reasoning}, evaluate=ALL_ROWS)
    rules, (memberships, classes) = published(result, "model/rules").to_pydict(), papers_view(table)
    degrees = np.array([memberships[:, range(3), labels].prod(axis=1) for labels in rules["label_ids"]])
    consequents = np.array(rules["consequent"], int)
    assert rules["coverage"] == pytest.approx(degrees.mean(axis=1), abs=1e-6)
    own = (degrees * (classes == consequents[:, None])).sum(axis=1)
    assert rules["precision"] == pytest.approx(own / degrees.sum(axis=1), abs=1e-6)

    scored = headframe.load("job", store=tmp_path / "store").predict(table).to_pylist()
    for row, strengths in zip(scored, degrees.T * rules["weight"], strict=True):
        top = [rule for rule in np.argsort(-strengths)[:3] if strengths[rule] > 0]
        signed = [strengths[rule] * (1 if consequents[rule] == row["prediction"] else -1) for rule in top]
        if top:
            assert [each["reason"] for each in row["reasons"]] == [rules["text"][rule] for rule in top]
            assert [each["effect"] for each in row["reasons"]] == pytest.approx(signed, abs=1e-6)
        else:
            assert [each["reason"] for each in row["reasons"]] == [row["rule_text"]]


def test_a_file_sorted_by_class_and_a_class_of_one_row(tmp_path):
    table = pa.concat_tables([blobs(2000), blobs(1).set_column(3, "y", pa.array([9]))])
    settings = {"params": {"fusion": "max", "select": False, "labels": 5}, "splits": 8, "evaluate": {"folds": 4}}
    shuffled, ordered = chi(tmp_path / "1", table, **settings), chi(tmp_path / "2", table.sort_by("y"), **settings)
    assert ordered.metrics["rows"] == 2001
    assert ordered.metrics["accuracy"] == pytest.approx(shuffled.metrics["accuracy"], abs=0.03)


def test_balanced_weights_serve_a_rare_class(tmp_path):
    random = np.random.default_rng(0)
    rare = random.random(20_000) < 0.02
    table = pa.table({"x": random.normal(1.5 * rare), "y": rare})
    plain, balanced = (chi(tmp_path / mode, table, params={"class_weight": mode}) for mode in ("none", "balanced"))
    assert plain.metrics["balanced_accuracy"] < 0.6
    assert balanced.metrics["balanced_accuracy"] > 0.7


def test_selection_finds_columns_that_matter_only_together(tmp_path):
    random = np.random.default_rng(0)
    features = random.uniform(-1, 1, (8, 4000))
    result = chi(tmp_path, pa.table([*features, features[2] * features[6] > 0], [*"abcdefgh", "y"]))
    assert set(published(result, "model/labels")["column"].to_pylist()) == {"c", "g"}
    assert result.metrics["accuracy"] > 0.95


@pytest.mark.long
def test_selection_tries_the_most_telling_columns_of_a_wide_table_together(tmp_path):
    pixels, digit = load_digits(return_X_y=True)
    result = chi(tmp_path, pa.table([*pixels.T, digit], [*map(str, range(64)), "y"]))
    assert result.metrics["accuracy"] > 0.93 and result.metrics["columns"] <= 20


@pytest.mark.long
def test_rules_vote_where_many_columns_each_tell_a_little_unless_told_not_to(tmp_path):
    random = np.random.default_rng(0)
    classes = random.integers(2, size=3000)
    table = pa.table([*random.normal(0.8 * classes, size=(12, 3000)), classes], [*"abcdefghijkl", "y"])
    chosen, told = chi(tmp_path / "1", table), chi(tmp_path / "2", table, params={"reasoning": "winner"})
    assert [published(each, "model/rules")["reasoning"][0].as_py() for each in (chosen, told)] == ["additive", "winner"]
    assert chosen.metrics["accuracy"] > 0.89  # The best possible is 0.917.


def test_a_published_model_of_folded_labels_and_votes_scores_as_it_was_measured(tmp_path):
    features = np.random.default_rng(0).normal(size=(6, 3000))
    table = pa.table([*features, np.square(features).sum(axis=0) > 5.35], [*"abcdef", "y"])
    result = chi(tmp_path, table, params={"reasoning": "additive"}, evaluate=ALL_ROWS)
    assert set(published(result, "model/labels")["label"].to_pylist()) >= {"central", "extreme"}
    scores = headframe.load("job", store=tmp_path / "store").predict(table)
    assert pc.mean(pc.equal(scores["prediction"], table["y"])).as_py() == result.metrics["accuracy"] > 0.9


def test_selection_is_the_same_on_any_number_of_cores(tmp_path, monkeypatch):
    def rules_on(cores):
        monkeypatch.setattr("headframe.infra.local_engine.cores", lambda: cores)
        return published(chi(tmp_path / str(cores), blobs(2000)), "model/rules")

    assert rules_on(1) == rules_on(4)


def test_of_a_huge_table_selection_reads_some_splits(tmp_path, monkeypatch):
    monkeypatch.setattr("headframe.mr_tasks.chi.phases.MOST_READ", 1000)
    table = pa.table({"x": np.arange(8000.0), "noise": np.arange(8000) % 7, "y": np.arange(8000) >= 7000})
    result = chi(tmp_path, table, splits=8)
    steps = json.loads(Path(result.path, "manifest.json").read_text())["steps"]
    assert next(step for step in steps if step["name"] == "select")["jobs"][0]["shuffle_bytes"] < 1000 * 5 * 8
    assert result.metrics["accuracy"] > 0.98


@pytest.mark.long
def test_where_rules_would_pass_the_limit_only_some_rows_propose_them(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("headframe.mr_tasks.chi.grid.jobs.SAMPLE_ROWS", 2000)
    monkeypatch.setattr("headframe.mr_tasks.chi.grid.rules.MAX_CONDITIONS", 60_000)
    random = np.random.default_rng(0)
    classes = random.integers(4, size=30_000)
    features = random.normal(size=(4, 10))[classes] + random.normal(size=(30_000, 10))
    table = pa.table([*features.T, classes], [*"abcdefghij", "y"])
    one, three = (chi(tmp_path / str(splits), table, splits=splits, params={"labels": 7}) for splits in (1, 3))
    assert "propose them" in caplog.text
    assert one.metrics["accuracy"] > 0.85
    assert published(one, "model/rules") == published(three, "model/rules")


@pytest.mark.parametrize(("fusion", "in_the_paper"), [("max", 0.6074), ("ave", 0.6091)])
@pytest.mark.long
def test_poker_as_in_the_paper(tmp_path, fusion, in_the_paper):
    params = {"labels": 3, "fusion": fusion, "select": False}
    result = chi(tmp_path, poker.deal(946_799, best=poker.PAIR), "hand", params=params, splits=8)
    assert result.metrics["accuracy"] >= in_the_paper


@pytest.mark.long
def test_the_default_sees_that_a_grid_of_all_poker_hands_will_beat_short_rules(tmp_path):
    result = train(tmp_path, "chi", poker.deal(946_799, best=poker.PAIR), source={"target": "hand"})
    assert result.metrics["accuracy"] > 0.78


def test_covtype_as_in_the_paper_and_better_with_200_rules(tmp_path):
    table = pyarrow.csv.read_csv(public("classification/covertype-scaled-sample.csv.gz"))
    table = table.filter(pc.field("Cover_Type") <= 2)
    as_published = chi(tmp_path / "1", table, "Cover_Type", params={"fusion": "max", "select": False}, splits=8)
    assert as_published.metrics["accuracy"] == pytest.approx(0.746, abs=0.015)
    short = chi(tmp_path / "2", table, "Cover_Type", params={"max_rules": 200})
    assert short.metrics["rules"] <= 200
    assert short.metrics["accuracy"] > 0.7463


@pytest.mark.hadoop
@pytest.mark.long
def test_hadoop_gives_the_local_model(tmp_path, hadoop_store):
    local = chi(tmp_path, blobs(), splits=3)
    cluster = chi(tmp_path, blobs(), splits=3, store=hadoop_store, engine="hadoop")
    assert published(cluster, "model/rules") == published(local, "model/rules")
    assert cluster.metrics == local.metrics
