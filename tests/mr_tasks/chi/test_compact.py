"""Chi's compact base through the whole pipeline, and the choice between the two."""

import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp
from sklearn.metrics import roc_auc_score

import headframe
from headframe.schemas.errors import HeadframeError
from tests.mr_tasks.chi.from_parquet import Applied
from tests.support import published, train

ALL_ROWS = {"holdout": 0}


def chi(folder, data, params=(), target="y", **settings):
    settings = {"params": {"rule_base": "compact", **dict(params)}, "promote": {"mode": "always"}, **settings}
    return train(folder, "chi", data, source={"target": target}, **settings)


def scores(result, table):
    return headframe.load("job", store=Path(result.path).parents[2], version=result.version).predict(table)


def steps(result):
    return {step["name"]: step for step in json.loads(Path(result.path, "manifest.json").read_text())["steps"]}


def customers(rows, seed=0, classes=2, bias=-2.5):
    """With the true log odds of the last class."""
    random = np.random.default_rng(seed)
    tenure, plan = random.integers(0, 60, rows), random.choice(["basic", "plus", "pro", "team"], rows)
    fee, unknown = random.lognormal(4, 0.5, rows), random.random(rows) < 0.15
    odds = bias + 3 * np.clip((12 - tenure) / 6, 0, 1) * (plan == "basic") + 1.5 * unknown + 2 * (~unknown & (fee > 90))
    leaves = random.random(rows) < 1 / (1 + np.exp(-odds))
    stays = np.where((classes == 3) & (tenure + random.normal(0, 5, rows) > 35), "renews", "no")
    columns = {"tenure": tenure, "plan": plan, "fee": pa.array(fee, mask=unknown), "noise": random.normal(size=rows)}
    return pa.table({**columns, "y": np.where(leaves, "yes", stays)}), odds


@pytest.fixture(scope="module", params=[2, 3])
def trained(request, tmp_path_factory):
    """A result, and its test rows."""
    folder, (tested, _) = tmp_path_factory.mktemp("compact"), customers(1500, 1, request.param)
    pq.write_table(tested, folder / "test.parquet")
    return chi(folder, customers(6000, 0, request.param)[0], evaluate={"test": str(folder / "test.parquet")}), tested


def test_its_tables_alone_give_its_probabilities(trained):
    result, table = trained
    strange = {"tenure": [None, -5, 10**9], "plan": ["gold", None, "basic"], "fee": [1e300, -1e300, None]}
    table = pa.concat_tables([table, pa.table(strange)], promote_options="default")
    applied, scored = Applied(result, table), scores(result, table)
    given = [[dict(row)[name] for name in applied.classes] for row in scored["probabilities"].to_pylist()]
    assert np.array(given) == pytest.approx(applied.probabilities, abs=1e-5)
    assert scored["prediction"].to_pylist() == [applied.classes[at] for at in applied.probabilities.argmax(axis=1)]
    assert scored["unseen_category"].to_pylist()[-4:] == [False, True, False, False]


def test_each_rule_has_its_figures_on_the_test_rows(trained):
    applied, truth = Applied(*trained), trained[1]["y"].to_numpy()
    for rule, match in zip(applied.rules, applied.matches.T, strict=True):
        own = truth == rule["consequent"]
        expected = [match.mean(), match @ own / match.sum(), match @ own / match.sum() / own.mean()]
        assert [rule["coverage"], rule["precision"], rule["lift"]] == pytest.approx(expected, abs=1e-4)
        assert rule["measured_on"] == "test"


@pytest.mark.parametrize("params", [{}, {"positive": "yes", "threshold": 0.1}, {"class_weight": {"yes": 8}}])
@pytest.mark.parametrize("classes", [2, 3])
def test_reasons_are_the_rules_that_most_part_the_prediction_from_its_rival(tmp_path, params, classes):
    table, _ = customers(1500, classes=classes)
    result = chi(tmp_path, table, params)
    applied, texts = Applied(result, table), published(result, "model/rules")["text"].to_pylist()
    for row, match, shares in zip(
        scores(result, table).to_pylist(), applied.matches, applied.probabilities, strict=True
    ):
        given = applied.classes.index(row["prediction"])
        rival = np.where(np.arange(classes) == given, -1, shares).argmax()
        effects = match * (applied.weights[:, given] - applied.weights[:, rival])
        top = [rule for rule in np.argsort(-abs(effects))[:3] if effects[rule]]
        expected = {texts[rule]: effects[rule] for rule in top}
        expected = expected or {
            "No rule matches, so the classes' biases decide": applied.bias[given] - applied.bias[rival]
        }
        assert {each["reason"]: each["effect"] for each in row["reasons"]} == pytest.approx(expected, abs=1e-4)
        assert row["rule"] == (effects.argmax() if effects.max() > 0 else None)


def test_it_finds_the_rules_that_made_the_data_and_says_them_in_round_numbers(tmp_path):
    result = chi(tmp_path, customers(30_000)[0])
    texts = published(result, "model/rules")["text"].to_pylist()
    assert len(texts) <= 8 and any(re.match(r"IF fee is [a-z ]+ \((up to )?(89|90|91)\b", text) for text in texts)
    assert any(
        re.fullmatch(r"IF plan is basic AND tenure is .*low \(up to \d, fading by 1\d\) THEN y is yes", t)
        for t in texts
    )
    assert not re.search(r"\d{3}\.|\.\d{2}", " ".join(texts)) and "noise" not in " ".join(texts[:3])
    fresh, odds = customers(20_000, seed=1)
    given = [dict(row)["yes"] for row in scores(result, fresh)["probabilities"].to_pylist()]
    assert roc_auc_score(fresh["y"], given) > roc_auc_score(fresh["y"], odds) - 0.005


@pytest.mark.parametrize("seed", range(6))
def test_rules_keep_their_limits_and_never_repeat_or_contradict_themselves(tmp_path, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(4, 2500)) * 10.0 ** random.integers(-8, 9, (4, 1))
    kind, z = random.integers(12, size=2500), x / x.std(axis=1, keepdims=True)
    signal = np.sin(3 * z[0]) * z[1] + z[2] ** 2 + random.normal(size=12)[kind]
    y = np.digitize(signal, np.quantile(signal, np.linspace(0, 1, 3 + seed % 3)[1:-1]))
    params = {"max_rules": [1, 7, 40][seed % 3], "max_conditions": 1 + seed // 2}
    result = chi(tmp_path, pa.table([*x, [f"k{each}" for each in kind], y], [*"abcd", "kind", "y"]), params)
    rules = [
        [tuple(part.values()) for part in rule] for rule in published(result, "model/rules")["antecedents"].to_pylist()
    ]
    assert 1 <= len(rules) == len(set(map(frozenset, rules))) <= params["max_rules"]
    assert all(1 <= len(rule) == len(dict(rule)) <= params["max_conditions"] for rule in rules)
    assert max(Counter(published(result, "model/labels")["column"].to_pylist()).values()) <= 8
    assert min(published(result, "model/rules")["support"].to_pylist()) > 0


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.long
def test_jobs_fit_the_weights_to_all_rows_and_alike_at_any_number_of_splits(tmp_path, monkeypatch, classes):
    monkeypatch.setattr("headframe.mr_tasks.chi.compact.jobs.SAMPLE_ROWS", 2500)
    table, _ = customers(20_000, classes=classes, bias=-4)
    one, seven = (chi(tmp_path / str(splits), table, splits=splits, evaluate=ALL_ROWS) for splits in (1, 7))
    assert published(one, "model/rules") == published(seven, "model/rules")
    assert steps(one)["fit-1"]["jobs"]

    applied = Applied(one, table)
    truth = np.array([applied.classes.index(name) for name in table["y"].to_pylist()])
    design = np.column_stack([np.ones(len(truth)), applied.matches])

    def loss(flat):
        logits = design @ flat.reshape(-1, classes)
        return (logsumexp(logits, axis=1) - logits[np.arange(len(truth)), truth]).mean()

    ours = np.vstack([applied.bias, applied.weights]).ravel()
    assert loss(ours) < 1.005 * minimize(loss, ours, method="L-BFGS-B", options={"maxiter": 30}).fun
    assert applied.probabilities.mean(axis=0) == pytest.approx(np.bincount(truth) / len(truth), rel=0.03)
    assert [rule["support"] for rule in applied.rules] == pytest.approx(applied.matches.sum(axis=0), abs=0.6)


def test_the_test_rows_and_the_cores_shape_nothing(tmp_path, monkeypatch):
    def rules_with(seed, cores):
        monkeypatch.setattr("headframe.infra.local_engine.cores", lambda: cores)
        pq.write_table(customers(500, seed, bias=seed - 3)[0], tmp_path / f"{seed}.parquet")
        result = chi(tmp_path / str(seed), customers(2000)[0], evaluate={"test": str(tmp_path / f"{seed}.parquet")})
        return published(result, "model/rules").drop_columns(["coverage", "precision", "lift"])

    assert rules_with(1, cores=1) == rules_with(4, cores=4)


def test_a_wide_table_is_screened_for_the_columns_that_matter(tmp_path):
    random = np.random.default_rng(0)
    x, kind = random.normal(size=(400, 1500)), random.choice(["a", "b", "c"], (2, 1500))
    table = pa.table([*x, *kind, x[7] + x[390] + (kind[1] == "b") > 0.3], [*(f"x{at}" for at in range(402)), "y"])
    result = chi(tmp_path, table, {"max_rules": 5})
    assert set(published(result, "model/labels")["column"].to_pylist()) == {"x7", "x390", "x401"}


def test_a_handful_of_rows_gets_the_grid(tmp_path):
    table = pa.table({"x": [1.0, 2, 3, 7, 8, 9], "y": [*"aaabbb"]})
    assert chi(tmp_path, table, {"rule_base": "auto"}, evaluate=ALL_ROWS).metrics["accuracy"] == 1


def test_exact_conditions_get_exact_rules_and_few_others(tmp_path):
    flags = np.random.default_rng(0).integers(2, size=(3, 4000))
    parity = chi(tmp_path / "1", pa.table([*flags, flags.sum(axis=0) % 2], [*"abcy"]))
    x = np.random.default_rng(0).normal(size=(3, 4000))
    threshold = chi(tmp_path / "2", pa.table([*x, x[0] > 0.5], [*"abcy"]))
    assert parity.metrics["accuracy"] == 1 and threshold.metrics["accuracy"] > 0.995
    assert threshold.metrics["rules"] <= 4
    assert re.fullmatch(
        r"IF a is [a-z ]+ \([^)]*0\.5[^)]*\) THEN y is \w+", published(threshold, "model/rules")["text"][0].as_py()
    )


def test_noise_earns_hardly_a_rule(tmp_path):
    random = np.random.default_rng(0)
    table = pa.table([*random.normal(size=(20, 3000)), random.integers(2, size=3000)], [*"abcdefghijklmnopqrst", "y"])
    result = chi(tmp_path, table)
    assert result.metrics["rules"] <= 2 and result.metrics["log_loss"] < 0.70


@pytest.mark.parametrize(
    "columns",
    [
        {"x": [1.0] * 12, "y": list("aab") * 4},
        {"x": [1.0, 2.0], "y": ["a", "b"]},
        {"x": [None, 3.0] * 30, "y": ["a", "b"] * 30},
        {"x": [-1e308, 1e308, 0.0] * 30, "y": ["a", "b", "c"] * 30},
        {"x": [1.0, 1.0 + 1e-9, 5e-324] * 30, "y": ["a", "b", "c"] * 30},
        {"x": ["it's", None, "{a, b}"] * 30, "y": ["a", "b", "c"] * 30},
        {"x": np.arange(300.0), "y": ["a"] * 150 + ["b"] * 149 + ["alone"]},
    ],
)
def test_awkward_tables_give_a_model_that_scores_as_it_was_measured(tmp_path, columns):
    table = pa.table(columns)
    result = chi(tmp_path, table, evaluate=ALL_ROWS)
    assert (
        np.mean(scores(result, table)["prediction"].to_numpy() == table["y"].to_numpy()) == result.metrics["accuracy"]
    )
    assert result.metrics["accuracy"] >= (0.98 if len(table) > 12 else result.metrics["baseline_accuracy"])


def test_auto_keeps_the_compact_base_unless_the_grid_is_clearly_better_and_says_so(tmp_path):
    plain = chi(tmp_path / "1", customers(4000)[0], {"rule_base": "auto"})
    x = np.random.default_rng(0).uniform(-1, 1, (4, 6000))
    board = pa.table([*x, (x[0] * x[1] * x[2] > 0) | (x[3] > 0.8)], [*"abcdy"])
    tangled = chi(tmp_path / "2", board, {"rule_base": "auto", "max_conditions": 1})
    for result, base in [(plain, "compact"), (tangled, "grid")]:
        assert set(published(result, "model/rules")["rule_base"].to_pylist()) == {base}
        [note] = steps(result)["select"]["notes"]
        assert re.match(
            rf"Chose the {base}.* compact base had AUC [\d.]+% and accuracy [\d.]+%; the grid had AUC \d", note
        )
    assert not steps(plain)["build"]["jobs"] and not steps(tangled)["fit-1"]["jobs"]


def test_where_few_rules_suit_many_rows_the_grid_is_searched_only_if_a_short_trial_is_promising(tmp_path):
    plain = steps(chi(tmp_path / "1", customers(15_000)[0], {"rule_base": "auto"}))["select"]
    assert not plain["jobs"] and "in a short trial on 4,000 rows" in plain["notes"][0]
    x = np.random.default_rng(0).uniform(-1, 1, (3, 15_000))
    board = pa.table([*x, (x[0] * x[1] > 0) | (x[2] > 0.8)], [*"abcy"])
    tangled = chi(tmp_path / "2", board, {"rule_base": "auto", "max_conditions": 1})
    assert published(tangled, "model/rules")["rule_base"][0].as_py() == "grid"


def test_a_sample_of_part_of_a_table_is_the_same_whatever_the_splits(tmp_path, monkeypatch):
    monkeypatch.setattr("headframe.mr_tasks.chi.compact.jobs.SAMPLE_ROWS", 1000)
    monkeypatch.setattr("headframe.mr_tasks.chi.phases.FEWEST_READ", 1000)
    table, odds = customers(20_000)
    one, five = (chi(tmp_path / str(splits), table, splits=splits, evaluate=ALL_ROWS) for splits in (1, 5))
    assert published(one, "model/rules") == published(five, "model/rules")
    assert one.metrics["auc"] == pytest.approx(roc_auc_score(table["y"], odds), abs=0.02)


def test_a_setting_of_the_grid_asks_for_the_grid(tmp_path):
    result = chi(tmp_path, customers(300)[0], {"rule_base": "auto", "labels": 3})
    assert published(result, "model/rules")["rule_base"][0].as_py() == "grid" and "search" not in steps(result)
    with pytest.raises(HeadframeError, match="labels is a setting of the grid"):
        chi(tmp_path, customers(300)[0], {"labels": 3})


@pytest.mark.long
@pytest.mark.timeout(1500)
def test_a_thousand_classes_fit_in_a_tasks_memory(tmp_path):
    random = np.random.default_rng(0)
    y = random.integers(1000, size=60_000)
    x = random.normal(size=(1000, 20))[y] + random.normal(0, 0.5, (len(y), 20))
    pq.write_table(pa.table([*x.T, [f"c{each}" for each in y]], [*"abcdefghijklmnopqrst", "y"]), tmp_path / "t.parquet")
    program = """
import resource, sys, headframe, headframe.infra.local_engine as engine
engine.cores = lambda: 1
source, params = {"path": "t.parquet", "target": "y"}, {"rule_base": "compact"}
job = {"name": "job", "algorithm": "chi", "source": source, "params": params}
print(headframe.run(job, store="store").metrics["accuracy"], resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10)
"""
    accuracy, megabytes = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True).split()
    assert float(accuracy) > 0.8 and int(megabytes) < 1000


@pytest.mark.hadoop
@pytest.mark.long
def test_hadoop_gives_the_local_model(tmp_path, hadoop_store, monkeypatch):
    monkeypatch.setattr("headframe.mr_tasks.chi.compact.jobs.SAMPLE_ROWS", 2500)
    table, settings = customers(6000)[0], {"splits": 3, "params": {"rule_base": "auto"}}
    local, cluster = (
        chi(tmp_path, table, **settings),
        chi(tmp_path, table, store=hadoop_store, engine="hadoop", **settings),
    )
    assert published(cluster, "model/rules") == published(local, "model/rules")
    assert cluster.metrics == local.metrics and steps(local)["fit-1"]["jobs"]
