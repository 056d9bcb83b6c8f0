import math
from fractions import Fraction
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headframe.mr_tasks.apriori import jobs, planning
from headframe.schemas.errors import HeadframeError
from tests.mr_tasks.apriori.oracle import basket_lists, brute_force, itemsets_of, run_apriori, steps
from tests.support import public, published

METHODS = ["one_phase", "k_phase", "oaa"]
TEA = [["tea", "jam"]] * 7 + [["jam"]] * 18


def named(baskets):
    return [[str(item) for item in basket] for basket in baskets]


def random_baskets(count, seed=0):
    rng = np.random.default_rng(seed)
    return named(np.flatnonzero(rng.random(8) < np.linspace(0.9, 0.1, 8)) for _ in range(count))


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=20)
@given(
    baskets=basket_lists,
    percent=st.integers(1, 60),
    longest=st.none() | st.integers(1, 4),
    splits=st.integers(1, 9),
    order=st.sampled_from(["shuffled", "given", "sorted"]),
    least_share=st.sampled_from([1, planning.LEAST_SHARE]),
)
def test_each_method_equals_brute_force(
    tmp_path_factory, method, baskets, percent, longest, splits, order, least_share
):
    baskets = named(sorted(baskets, key=sorted) if order == "sorted" else baskets)
    params = {"method": method, "min_support": percent / 100, "max_length": longest, "max_consequent": 0}
    # Small limits make these few baskets take the paths of big data: many blocks, keys and reducers.
    with (
        patch.multiple(planning, LEAST_SHARE=least_share, BLOCK_ITEMS=30),
        patch("headframe.infra.mapreduce.TASKS_PER_REDUCER", 3),
        patch.object(jobs, "COUNTS_PER_KEY", 20),
    ):
        result = run_apriori(
            tmp_path_factory.mktemp("run"), baskets, params, splits=splits, shuffle=order == "shuffled"
        )
    threshold = math.ceil(Fraction(percent, 100) * len(baskets))
    assert itemsets_of(result) == brute_force(baskets, threshold, longest or 99)


@pytest.mark.parametrize("method", ["k_phase", "oaa"])
@pytest.mark.parametrize(
    ("name", "support", "itemsets", "sum_of_counts"),
    [
        ("T10I4D100K.dat.gz", 0.001, 27_532, 6_659_711),
        ("retail.dat.gz", 0.0005, 19_242, 2_568_840),
        ("mushroom.dat", 0.1, 574_431, 578_184_444),
        ("chess.dat", 0.6, 254_944, 537_258_268),
        ("groceries.csv", 0.001, 13_492, 339_547),
    ],
)
def test_public_data_gives_pyfims_figures(tmp_path, method, name, support, itemsets, sum_of_counts):
    params = {"method": method, "min_support": support, "max_consequent": 0}
    result = run_apriori(tmp_path, public(f"baskets/{name}"), params, splits=4)
    counts = published(result, "model/itemsets")["count"].to_numpy()
    assert (len(counts), counts.sum()) == (itemsets, sum_of_counts)


def test_the_tables_are_the_same_by_any_method_and_number_of_splits(tmp_path):
    params = {"min_support": 0.002, "max_length": 3}
    first, *others = (
        run_apriori(tmp_path / method, public("baskets/groceries.csv"), {**params, "method": method}, splits=splits)
        for splits, method in enumerate(METHODS, 2)
    )
    for table in ("model/itemsets", "model/rules"):
        assert len(published(first, table)) > 100
        assert all(published(other, table) == published(first, table) for other in others)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("splits", [1, 3, 25])
def test_a_count_exactly_at_the_support_is_frequent(tmp_path, method, splits):
    result = run_apriori(tmp_path, TEA, {"method": method, "min_support": 0.28}, splits=splits)
    assert itemsets_of(result)[frozenset(["tea"])] == 7


def test_support_and_count_both_apply(tmp_path):
    assert itemsets_of(run_apriori(tmp_path, TEA, {"min_support": 0.1, "min_count": 8})) == {frozenset(["jam"]): 25}


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"min_support": 0}, "min_support: must be a share above 0 and up to 1, not 0"),
        ({"min_support": -1}, "min_support: must be a share above 0 and up to 1, not -1"),
        ({"min_support": 5}, "For 5% write 0.05; for a number of baskets, set min_count"),
        ({}, "min_support is required"),
    ],
)
def test_a_support_that_is_no_share_is_refused(tmp_path, params, message):
    with pytest.raises(HeadframeError, match=message):
        run_apriori(tmp_path, TEA, params)


@pytest.mark.parametrize("method", METHODS)
def test_a_support_that_nothing_reaches_gives_empty_tables(tmp_path, method):
    empty = run_apriori(tmp_path / "empty", TEA, {"method": method, "min_count": 26}, evaluate={"holdout": 0.3})
    usual = run_apriori(tmp_path / "usual", TEA, {"method": method, "min_count": 2})
    for table in ("model/itemsets", "model/rules"):
        assert published(empty, table) == published(usual, table).schema.empty_table()


@pytest.mark.parametrize(("method", "splits"), [("one_phase", 1), ("k_phase", 1), ("oaa", 1), ("oaa", 4)])
def test_fifty_shared_items_are_refused_with_advice(tmp_path, method, splits):
    with pytest.raises(HeadframeError, match=r"min_support.*max_length"):
        run_apriori(tmp_path, [range(50)] * 200, {"method": method, "min_support": 0.5}, splits=splits)


def test_one_phase_names_the_longest_itemsets_that_it_can_afford(tmp_path):
    params = {"method": "one_phase", "min_count": 1, "max_candidates": 2 * (10 + 45)}
    with pytest.raises(HeadframeError, match=r"up to 10 items.*or set max_length: 2,"):
        run_apriori(tmp_path, [range(10)] * 2, params)
    assert len(itemsets_of(run_apriori(tmp_path, [range(10)] * 2, {**params, "max_length": 2}))) == 55


@pytest.mark.parametrize("method", METHODS)
def test_the_budget_of_itemsets_is_adjustable_and_exact(tmp_path, method):
    params = {"method": method, "min_count": 40}
    with pytest.raises(HeadframeError, match="More than 14 itemsets are frequent"):
        run_apriori(tmp_path, [range(4)] * 40, {**params, "max_itemsets": 14}, splits=2)
    assert len(itemsets_of(run_apriori(tmp_path, [range(4)] * 40, {**params, "max_itemsets": 15}, splits=2))) == 15


def test_k_phase_refuses_candidates_before_building_them(tmp_path):
    with pytest.raises(HeadframeError, match=r"120 candidates of 3 items.*max_length \(2 fits\)"):
        run_apriori(tmp_path, [range(10)], {"method": "k_phase", "min_count": 1, "max_candidates": 100})


def test_too_many_rules_are_refused_or_left_out_but_never_cut(tmp_path):
    params = {"min_count": 1, "max_rules": 11}
    with pytest.raises(HeadframeError, match=r"More than 11 rules reach confidence 0.9.*max_consequent"):
        run_apriori(tmp_path, [range(3)], {**params, "min_confidence": 0.9})
    result = run_apriori(tmp_path, [range(3)], params)
    assert (result.metrics["itemsets"], result.metrics["rules"]) == (7, 0)
    assert "without any rules" in steps(result)["rules"]["notes"][0]


def test_a_split_that_explodes_alone_does_not_stop_oaa(tmp_path):
    # The 40 shared items are all frequent, but no two of them are, except in the first split.
    baskets = named([range(40)] * 50 + [[n % 40, 40, 41] for n in range(750)])
    result = run_apriori(tmp_path, baskets, {"min_count": 60}, splits=5, shuffle=False)
    assert itemsets_of(result) == brute_force(baskets, 60, 2)
    assert "length by length" in steps(result)["oaa_count"]["notes"][0]


def test_tiny_splits_are_mined_together(tmp_path):
    baskets = named([range(40)] + [[n] for n in range(40)] * 3)
    result = run_apriori(tmp_path, baskets, {"min_count": 4}, splits=60)
    assert (result.metrics["itemsets"], steps(result)["oaa_count"]["notes"]) == (40, [])


def test_k_phase_runs_a_job_for_each_k_until_no_candidates_remain(tmp_path):
    result = run_apriori(tmp_path, [range(3)] * 2, {"method": "k_phase", "min_count": 2})
    jobs_run = {name: len(step["jobs"]) for name, step in steps(result).items() if name.startswith("k_phase")}
    assert jobs_run == {"k_phase-1": 1, "k_phase-2": 1, "k_phase-3": 1}


@pytest.mark.parametrize("method", METHODS)
def test_cross_validation_publishes_the_model_of_every_basket(tmp_path, method):
    baskets = random_baskets(300)
    result = run_apriori(tmp_path, baskets, {"method": method, "min_count": 30}, splits=2, evaluate={"folds": 3})
    assert itemsets_of(result) == brute_force(baskets, 30)
    assert result.metrics["rows"] == sum(len(basket) > 1 for basket in baskets)


@pytest.mark.hadoop
@pytest.mark.long
@pytest.mark.parametrize("method", METHODS)
def test_hadoop_gives_the_local_model(tmp_path, hadoop_store, method):
    settings = {"params": {"method": method, "min_count": 30, "max_length": 3}, "splits": 2}
    settings["evaluate"] = {"holdout": 0.2 if method == "oaa" else 0}
    local = run_apriori(tmp_path, random_baskets(300), **settings)
    remote = run_apriori(tmp_path, random_baskets(300), store=hadoop_store, engine="hadoop", **settings)
    for table in ("model/itemsets", "model/rules", "model/pairs", "model/rankings", "metrics"):
        assert published(remote, table) == published(local, table)
