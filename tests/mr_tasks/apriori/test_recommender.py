"""Recommendations against the formulas of docs/apriori.md, written out for one basket at a time."""

import math
from collections import Counter
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import headframe
from benchmarks.recommending import Cosine, hide_one, invoices
from headframe.core.lists import NOTHING, Lists
from headframe.core.splits import DRAW
from headframe.infra.codec import pack
from headframe.mr_tasks.apriori import pairs, sampling
from headframe.mr_tasks.apriori.choosing import CANDIDATES
from headframe.mr_tasks.apriori.model import SPARE_OFFERS, RuleModel
from headframe.mr_tasks.apriori.recommender import Learnt
from headframe.schemas.errors import HeadframeError
from tests.mr_tasks.apriori.oracle import ITEMS, basket_lists, run_apriori, steps
from tests.support import published

INVOICES = invoices(1500, items=150)
PARAMS = {"min_support": 0.01, "min_confidence": 0.3}
TABLES = ["model/pairs", "model/items", "model/rankings"]


def lists(rows):
    return Lists(np.cumsum([0, *map(len, rows)]), np.array([item for row in rows for item in row], np.int32))


def together(baskets):
    return Counter(pair for basket in baskets for pair in permutations(basket, 2))


def vote(ranking, count, antecedent_count, support):
    confidence = count / (antecedent_count + ranking.shrinkage)
    if ranking.method == "product":
        return ranking.power * math.log(1 + ranking.trust * confidence / support)
    return (confidence / support**ranking.discount) ** ranking.power


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("invoices")
    run_apriori(folder, INVOICES, PARAMS)
    return headframe.load("job", store=folder / "store").model


def ranked_by(model, ranking, fill=True):
    return replace(model, recommender=replace(model.recommender, ranking=ranking, fill=fill))


@given(basket_lists, st.integers(1, ITEMS))
def test_each_item_keeps_its_closest_partners(baskets, most):
    with patch.multiple(pairs, PARTNERS=most, FEW_PAIRS=0):
        found = pairs.closest_pairs(lists([[NOTHING, *basket] for basket in baskets]), ITEMS)
    counts, sales = together(baskets), Counter(item for basket in baskets for item in basket)
    expected = []
    for item in range(ITEMS):
        partners = [other for other in range(ITEMS) if counts[item, other] >= 2]
        partners.sort(key=lambda other: -counts[item, other] / math.sqrt(sales[other]))
        expected += [(item, other, counts[item, other]) for other in sorted(partners[:most])]
    assert list(zip(found.item, found.partner, found.count, strict=True)) == expected
    assert found.holders.tolist() == [sales[item] for item in range(ITEMS)]


@pytest.mark.parametrize("fill", [True, False])
@pytest.mark.parametrize("ranking", [*CANDIDATES[1::2], CANDIDATES[1]._replace(rule_weight=4, shrinkage=5)])
def test_a_list_holds_the_items_of_the_highest_scores_and_their_reasons(model, ranking, fill):
    counts, sales = together(INVOICES), Counter(item for basket in INVOICES for item in basket)
    support, rules = {item: sales[item] / len(INVOICES) for item in sales}, model.to_tables()["rules"].to_pylist()
    baskets = [*invoices(30, items=150, seed=1), ["caviar"], []]
    scored = pa.table(ranked_by(model, ranking, fill).predict(pa.record_batch({"items": baskets}))).to_pylist()
    for basket, row in zip(baskets, scored, strict=True):
        offers = {}
        for rule in (rule for rule in rules if set(rule["antecedent"]) <= set(basket)):
            for item in (item for item in rule["consequent"] if item not in basket):
                offers.setdefault(item, rule)
        offers, scores, voters = dict(list(offers.items())[: 5 + SPARE_OFFERS]), {}, {}
        for item in sales.keys() - set(basket):
            voters[item] = {
                own: vote(ranking, counts[own, item], sales[own], support[item])
                for own in basket
                if counts[own, item] >= 2
            }
            votes = sum(voters[item].values())
            if rule := offers.get(item):
                held = rule["count"] / rule["confidence"]
                votes += ranking.rule_weight * vote(ranking, rule["count"], held, support[item])
            if votes or fill:
                scores[item] = votes + (math.log(support[item]) if ranking.method == "product" else 0)
        assert [scores[item] for item in row["prediction"]] == pytest.approx(sorted(scores.values())[::-1][:5], 1e-5)
        for item, number, text, confidence, lift, is_bestseller in zip(*row.values(), strict=True):
            assert is_bestseller == (not voters[item]) == (text is None)
            assert number == offers.get(item, {}).get("rule")
            if text and number is None:
                own = text.removesuffix(f" => {item}")
                assert voters[item][own] == pytest.approx(max(voters[item].values()))
                assert (confidence, lift) == pytest.approx((counts[own, item] / sales[own], confidence / support[item]))


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize("ranking", CANDIDATES[1::3])
def test_a_hidden_items_votes_are_those_of_the_other_baskets(model, ranking, copies):
    recommender = ranked_by(model, ranking).recommender
    code = {item: number for number, item in enumerate(recommender.items.to_pylist())}
    baskets = [[code[item] for item in basket] for basket in INVOICES]
    counts, sales, tried = together(baskets), recommender.counts, baskets[:200]
    expected = [
        sum(
            vote(ranking, counts[item, hidden] - copies, sales[item], (sales[hidden] - copies) / len(baskets))
            for item in rest
            if counts[item, hidden] - copies >= 2
        )
        for hidden, *rest in tried
    ]
    learnt = Learnt(np.array([basket[0] for basket in tried]), *np.full((2, len(tried)), copies))
    assert recommender._own_pair_votes(lists([basket[1:] for basket in tried]), learnt) == pytest.approx(expected, 1e-5)


def test_training_baskets_that_are_left_out_score_as_new_ones_do(tmp_path):
    baskets = invoices(8000, items=2000)
    run_apriori(tmp_path, baskets[:4000], {"min_support": 0.01})
    model = headframe.load("job", store=tmp_path / "store").model
    old, new = (pa.record_batch({"items": some, DRAW: np.arange(4000)}) for some in (baskets[:4000], baskets[4000:]))
    seen, left_out, unseen = (
        tally["hits"] / tally["tried"] for tally in (model.tally(old), model.tally_left_out(old), model.tally(new))
    )
    assert left_out == pytest.approx(unseen, abs=0.02)
    assert seen > unseen + 0.1


def test_a_long_tail_without_rules_beats_the_bestsellers_and_plain_cosine(tmp_path):
    baskets = invoices(9000, items=1000)
    rest, hidden = hide_one(baskets[6000:], np.random.default_rng(0))
    assert run_apriori(tmp_path, baskets[:6000], {"min_support": 0.02}).metrics["rules"] == 0
    found = headframe.load("job", store=tmp_path / "store").predict({"items": rest})["prediction"].to_pylist()
    hits, peer = sum(item in some for item, some in zip(hidden, found, strict=True)), Cosine(baskets[:6000])
    assert hits > 1.5 * peer.hits(rest, hidden, 0, 0).sum()
    assert hits > peer.hits(rest, hidden, None, 0).sum()


def test_a_file_delivered_twice_does_not_flatter_the_validation(tmp_path):
    baskets = invoices(3000, items=2000)
    once, twice = (
        max(
            published(run_apriori(tmp_path, baskets * times, PARAMS), "model/rankings")[
                "validation_hit_rate"
            ].to_numpy()
        )
        for times in (1, 2)
    )
    assert twice == pytest.approx(once, abs=0.03)


def test_long_equal_baskets_are_copies_and_short_ones_only_if_all_repeat():
    keys, lengths = np.array([1, 1, 1, 2, 2, 3]), np.array([2, 2, 2, 9, 9, 9])
    assert (sampling.deliveries_of(keys), sampling.deliveries_of(np.tile(keys, 2))) == (1, 2)
    assert sampling.copies_of(keys, lengths, 1).tolist() == [1, 1, 1, 2, 2, 1]
    assert sampling.copies_of(keys, lengths, 3).tolist() == [3] * 6


def test_the_tables_hold_the_whole_model_and_the_best_ranking_is_chosen(model):
    tables = model.to_tables()
    assert pack(RuleModel.from_tables(tables.get).recommender) == pack(model.recommender)
    rankings = tables["rankings"].to_pylist()
    [chosen] = (row for row in rankings if row["chosen"])
    assert chosen["validation_hit_rate"] == max(row["validation_hit_rate"] for row in rankings)
    assert {row["method"] for row in rankings} == {"confidence", "sum", "product"}


def test_a_sample_gives_one_model_by_any_method_splits_files_and_order_of_items(tmp_path):
    (parts := tmp_path / "parts").mkdir()
    for start in range(0, len(INVOICES), 400):
        turned = [basket[::-1] for basket in INVOICES[start : start + 400]]
        pq.write_table(pa.table({"items": turned}), parts / f"{start:04}.parquet")
    ways = [("oaa", 1, INVOICES), ("k_phase", 7, parts), ("one_phase", 3, INVOICES)]
    with patch.object(sampling, "SAMPLED_ITEMS", 3000), patch("headframe.infra.mapreduce.TASKS_PER_REDUCER", 3):
        results = [
            run_apriori(tmp_path / method, data, {**PARAMS, "method": method, "max_length": 2}, splits=splits)
            for method, splits, data in ways
        ]
    first, *others = ([published(result, table) for table in TABLES] for result in results)
    assert others == [first, first]
    assert sum(first[1]["sampled"].to_pylist()) == pytest.approx(3000, rel=0.15)
    assert not any(steps(result)["rules"]["jobs"] for result in results)
    assert "Rankings compared" in Path(results[0].path, "report.html").read_text()


def test_test_baskets_have_no_part_in_the_ranking(tmp_path):
    pq.write_table(pa.table({"items": invoices(900, items=200, seed=2)}), tmp_path / "test.parquet")
    plain = run_apriori(tmp_path / "plain", INVOICES, PARAMS)
    tested = run_apriori(tmp_path, INVOICES, PARAMS, evaluate={"test": str(tmp_path / "test.parquet")})
    assert [published(tested, table) for table in TABLES] == [published(plain, table) for table in TABLES]


@pytest.mark.parametrize("method", ["sum", "product", "confidence"])
def test_a_named_ranking_is_kept(tmp_path, method):
    result = run_apriori(tmp_path, INVOICES, {**PARAMS, "ranking": method})
    assert set(published(result, "model/rankings")["method"].to_pylist()) == {method}
    assert (result.metrics["pairs"] == 0) == (method == "confidence")


def test_votes_need_rules(tmp_path):
    with pytest.raises(HeadframeError, match="ranking: sum needs rules"):
        run_apriori(tmp_path, INVOICES, {**PARAMS, "ranking": "sum", "max_consequent": 0})


def test_pruning_changes_no_recommendation(tmp_path):
    params, sizes, found = {"min_count": 5, "min_confidence": 0.2}, [], []
    for prune in (False, True):
        sizes.append(run_apriori(tmp_path / str(prune), INVOICES, params | {"prune_rules": prune}).metrics["rules"])
        scored = headframe.load("job", store=tmp_path / str(prune) / "store").predict({"items": INVOICES})
        found.append(scored.drop_columns(["rule", "version"]))
    assert sizes[1] < sizes[0] and found[0] == found[1]
