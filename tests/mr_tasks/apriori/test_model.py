import pyarrow.parquet as pq
import pytest

import headframe
from examples.quest import write_quest
from tests.mr_tasks.apriori.oracle import brute_force, itemsets_of, run_apriori
from tests.support import public, published

SHOP = [["tea", "whole milk", "jam"]] * 4 + [["tea", "whole milk"]] * 4 + [["jam", "bread"]] * 2
RULES_ALONE = {"ranking": "confidence", "fill": False}
MEASURES = ["support", "confidence", "lift", "leverage", "conviction"]


def write_lines(path, baskets):
    path.write_text("".join(",".join(basket) + "\n" for basket in baskets))
    return path


def test_groceries_rules_equal_mlxtends(tmp_path):
    import pandas as pd
    from mlxtend.frequent_patterns import apriori, association_rules
    from mlxtend.preprocessing import TransactionEncoder

    file = public("baskets/groceries.csv")
    baskets = [[item.strip() for item in line.split(",")] for line in file.read_text().splitlines()]
    encoder = TransactionEncoder().fit(baskets)
    flags = pd.DataFrame(encoder.transform(baskets), columns=encoder.columns_)
    frequent = apriori(flags, 0.005, use_colnames=True, low_memory=True)
    # mlxtend divides rounded supports, and so loses some rules whose confidence is exactly the floor.
    theirs = association_rules(frequent, len(baskets), min_threshold=0.1 - 1e-9).to_dict("records")
    ours = published(run_apriori(tmp_path, file, {"min_support": 0.005, "min_confidence": 0.1}), "model/rules")
    by_sides = {(frozenset(rule["antecedent"]), frozenset(rule["consequent"])): rule for rule in ours.to_pylist()}
    assert len(ours) == len(by_sides) == len(theirs)
    assert any(len(consequent) > 1 for _, consequent in by_sides)
    for rule in theirs:
        same = by_sides[rule["antecedents"], rule["consequents"]]
        assert [same[name] for name in MEASURES] == pytest.approx([rule[name] for name in MEASURES])


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("closed", [["tea", "whole milk"], ["jam"], ["bread", "jam"], ["jam", "tea", "whole milk"]]),
        ("maximal", [["bread", "jam"], ["jam", "tea", "whole milk"]]),
    ],
)
def test_closed_and_maximal_change_the_itemsets_and_not_the_rules(tmp_path, kind, expected):
    result = run_apriori(tmp_path, SHOP, {"min_count": 2, "itemsets": kind})
    assert set(itemsets_of(result)) == set(map(frozenset, expected))
    assert published(result, "model/rules") == published(run_apriori(tmp_path, SHOP, {"min_count": 2}), "model/rules")


@pytest.mark.parametrize(
    ("measure", "floor"), [("confidence", 0.9), ("lift", 1.2), ("leverage", 0.1), ("conviction", 2)]
)
def test_each_filter_keeps_the_rules_that_reach_it(tmp_path, measure, floor):
    params = {"min_count": 2, "min_confidence": 0}
    every, kept = (
        published(run_apriori(tmp_path, SHOP, each), "model/rules").drop_columns("rule").to_pylist()
        for each in (params, {**params, f"min_{measure}": floor})
    )
    assert 0 < len(kept) < len(every)
    assert kept == [rule for rule in every if rule[measure] >= floor]


def test_a_recommendation_comes_with_its_rule_and_is_never_in_the_basket(tmp_path):
    result = run_apriori(tmp_path, SHOP, {"min_count": 2, **RULES_ALONE})
    baskets = [["tea", "tea", "jam"], ["tea"], ["caviar"], [], None]
    scored = headframe.load("job", store=tmp_path / "store").predict({"items": baskets}).to_pydict()
    assert scored["prediction"] == [["whole milk"], ["whole milk", "jam"], [], [], []]
    assert scored["rule_text"][1] == ["tea => whole milk", "tea => jam"]
    assert scored["confidence"][1] == [1, 0.5]
    rule = published(result, "model/rules").to_pylist()[scored["rule"][1][1]]
    assert (rule["antecedent"], rule["consequent"], rule["lift"]) == (["tea"], ["jam"], scored["lift"][1][1])


def test_short_lists_are_filled_from_the_bestsellers_and_flagged(tmp_path):
    evaluate = {"test": str(write_lines(tmp_path / "test.csv", [["tea", "whole milk"], ["caviar", "salt"]]))}
    params = {"min_count": 2, "recommendations": 3}
    result = run_apriori(tmp_path, write_lines(tmp_path / "shop.csv", SHOP), params, evaluate=evaluate)
    bread, unknown = headframe.load("job", store=tmp_path / "store").predict({"items": [["bread"], None]}).to_pylist()
    assert bread["prediction"] == ["jam", "tea", "whole milk"]
    assert (bread["bestseller"], bread["rule_text"]) == ([False, True, True], ["bread => jam", None, None])
    assert (unknown["prediction"], unknown["bestseller"]) == (["tea", "whole milk", "jam"], [True] * 3)
    assert unknown["rule"] == unknown["confidence"] == unknown["lift"] == [None] * 3
    assert (result.metrics["coverage"], result.metrics["bestseller_share"]) == (1 / 2, 4 / 6)


@pytest.mark.parametrize(("min_count", "expected"), [(2, [["tea", "jam"], ["jam"]]), (99, [[], []])])
def test_scoring_a_file(tmp_path, min_count, expected):
    run_apriori(tmp_path, SHOP, {"min_count": min_count, **RULES_ALONE})
    new = write_lines(tmp_path / "new.txt", [["whole milk"], ["bread"]])
    headframe.score("job", new, tmp_path / "scores", store=tmp_path / "store")
    assert pq.read_table(tmp_path / "scores")["prediction"].to_pylist() == expected


@pytest.mark.parametrize("method", ["one_phase", "k_phase", "oaa"])
def test_held_out_baskets_are_not_mined_and_show_how_the_rules_hold(tmp_path, method):
    held_out = [["tea", "whole milk"]] * 3 + [["tea", "caviar"]] * 5 + [["jam"]] * 2
    evaluate = {"test": str(write_lines(tmp_path / "test.csv", held_out))}
    params = {"method": method, "min_count": 2, "min_confidence": 1, "max_length": 2, **RULES_ALONE}
    result = run_apriori(tmp_path, write_lines(tmp_path / "shop.csv", SHOP), params, evaluate=evaluate, splits=2)
    assert itemsets_of(result) == brute_force(SHOP, 2, 2)
    rules = published(result, "model/rules").to_pylist()
    assert [(*rule["antecedent"], rule["test_support"], rule["test_confidence"]) for rule in rules] == [
        ("tea", 0.3, 3 / 8),
        ("whole milk", 0.3, 1),
        ("bread", 0, None),
    ]
    figures = [result.metrics[name] for name in ("rows", "hit_rate", "confidence", "expected_confidence")]
    assert figures == [8, 3 / 8, 6 / 11, 1]


@pytest.mark.parametrize("holdout", [0, 0.2])
def test_the_gate_keeps_out_rules_that_recommend_worse(tmp_path, holdout):
    file = write_quest(tmp_path / "baskets.dat", 5_000)
    promoted = [
        run_apriori(tmp_path, file, {"max_length": 3, **params}, evaluate={"holdout": holdout}).promoted
        for params in ({"min_support": 0.003}, {"min_support": 0.003}, {"min_support": 0.02, "ranking": "confidence"})
    ]
    assert promoted == [True, True, False]


def test_the_baseline_recommends_the_bestseller_that_the_basket_lacks(tmp_path):
    """Whichever item is hidden, that finds it in the first two kinds of basket, and in neither of the others."""
    held_out = [["tea", "whole milk"], ["jam", "tea", "whole milk"]] * 3 + [["jam", "bread"], ["caviar", "salt"]] * 2
    evaluate = {"test": str(write_lines(tmp_path / "test.csv", held_out))}
    params = {"min_count": 7, "recommendations": 1}
    result = run_apriori(tmp_path, write_lines(tmp_path / "shop.csv", SHOP), params, evaluate=evaluate)
    assert result.metrics["baseline_hit_rate"] == 6 / 10
