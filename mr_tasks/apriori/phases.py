"""The three methods, each of which saves the same frequent itemsets, and then the rules."""

import operator
from dataclasses import replace
from functools import reduce

import numpy as np

from headframe.core.dataset import ITEMS
from headframe.core.run import Run, Saved, by_key
from headframe.infra.mapreduce import Pair
from headframe.mr_tasks.apriori import budgets
from headframe.mr_tasks.apriori.choosing import with_best_ranking
from headframe.mr_tasks.apriori.itemsets import Itemsets, ap_gen, join_size
from headframe.mr_tasks.apriori.jobs import SAMPLE, CountCandidates, CountPairs, MineSplits, OnePhase, Search
from headframe.mr_tasks.apriori.labels import ItemLabels
from headframe.mr_tasks.apriori.model import RuleModel
from headframe.mr_tasks.apriori.pairs import Pairs
from headframe.mr_tasks.apriori.params import DEFAULT_CONFIDENCE, AprioriParams
from headframe.mr_tasks.apriori.planning import BESTSELLERS, group_splits, plan_mining, plan_sampling, plan_search
from headframe.mr_tasks.apriori.recommender import Recommender
from headframe.mr_tasks.apriori.rules import Rules, derive_rules
from headframe.mr_tasks.apriori.sampling import Sample
from headframe.mr_tasks.apriori.tables import TableBuilder
from headframe.mr_tasks.apriori.voting import Ranking
from headframe.schemas.errors import HeadframeError

AprioriRun = Run[AprioriParams]

CANDIDATES = Saved[list[Itemsets]]("candidates")
FREQUENT = Saved[tuple[Search, list[Itemsets]]]("frequent")
SAMPLES = Saved[list[Sample]]("samples")


def one_phase(run: AprioriRun) -> None:
    budgets.check_one_phase(run.dataset.profiles(run.fits[-1])[ITEMS].lengths, run.params)
    search = plan_search(run.dataset, run.fits, run.params, every_item=True)
    branches = run.map_reduce(OnePhase, _sampling(run, search), run.dataset.file_ranges, search.reducers)
    _save_samples(run, branches)
    _save_frequent(run, search, _unite(search, branches))


def k_phase(run: AprioriRun, k: int) -> bool:
    """Count Ck, and generate C(k+1) for the next iteration. True once no candidates remain."""
    search = plan_search(run.dataset, run.fits, run.params)
    trees, finished = _count_level(run, search, run.load(CANDIDATES.at(k)) if k > 1 else [], k)
    if finished:
        _save_frequent(run, search, trees)
    else:
        run.save(CANDIDATES.at(k + 1), trees)
    return finished


def oaa_mine(run: AprioriRun) -> None:
    """Save Lp for each fit, or nothing if the splits cannot be mined apart within the budgets."""
    search = plan_mining(run.dataset, plan_search(run.dataset, run.fits, run.params))
    candidates = None
    if search is not None:
        groups = group_splits(run.dataset.splits, search)
        branches = run.map_reduce(MineSplits, search, groups, search.reducers)
        if all(tree is not None for _, tree in branches):
            candidates = _unite(search, branches)
        elif len(groups) == 1 and run.dataset.rows < 2 * search.block_rows:
            # One task saw every basket at once, so skew is not to blame.
            raise budgets.too_many_itemsets(run.params)
    if candidates and max(map(len, candidates)) > run.params.max_candidates:
        candidates = None
    run.save(CANDIDATES, candidates or [])


def oaa_count(run: AprioriRun) -> None:
    search = plan_search(run.dataset, run.fits, run.params)
    if trees := run.load(CANDIDATES):
        counted = _count(run, _sampling(run, search), trees)
        trees = [tree.with_counts(counts).frequent(1) for tree, counts in zip(trees, counted, strict=True)]
    else:
        run.note("Mining the splits apart would pass a budget, so the itemsets are counted length by length instead.")
        k, finished = 0, False
        while not finished:
            trees, finished = _count_level(run, search, trees, k := k + 1)
    _save_frequent(run, search, trees)


def rules(run: AprioriRun) -> None:
    search, trees = run.load(FREQUENT)
    derived = [_derive(run, tree) for tree in trees]
    tested = [np.zeros_like(tree.count) for tree in trees]
    if run.fits[-1].held_out is not None and len(derived[-1].nodes):
        tested = _count(run, replace(search, part="test", thresholds=[1]), trees)
    models, samples = [], run.load(SAMPLES) if run.params.counts_pairs else []
    labels = None if run.dataset.labels is None else ItemLabels.of(run.dataset.labels)
    for fit, tree in enumerate(trees):
        tables = TableBuilder(tree, search.names)
        itemsets = tables.itemsets(_published(tree, run.params))
        table = tables.rules(derived[fit], tested[fit])
        recommender = _by_rules_alone(run, fit)
        figures = search.baskets[fit], search.thresholds[fit], run.params.recommendations
        bestsellers = recommender.items[: run.params.recommendations + BESTSELLERS]
        model = RuleModel(tables.names, itemsets, table, *figures, bestsellers, recommender, labels=labels)
        models.append(with_best_ranking(model, samples[fit], run.params.ranking) if samples else model)
    if not len(trees[-1]):
        run.note(f"No item is in {search.thresholds[-1]:,} baskets, so no itemset is frequent. Lower the support.")
    run.save_models(models)


def _count_level(run: AprioriRun, search: Search, trees: list[Itemsets], k: int) -> tuple[list[Itemsets], bool]:
    """One job of k-phase: from trees that end at Ck to trees that end at C(k+1), and whether that is empty."""
    if k == 1:
        trees = [Itemsets.singles(len(search.names)) for _ in search.fits]
        search = _sampling(run, search)
    trees = _frequent_pairs(run, search, trees) if k == 2 else _frequent_leaves(run, search, trees, k)
    budgets.check_itemsets(max(map(len, trees)), run.params)
    if k == run.params.longest:
        return trees, True
    joined = max(join_size(tree, k + 1) for tree in trees)
    budgets.check_candidates(joined, k + 1, run.params)
    if k == 1:
        return trees, not joined
    trees = [ap_gen(tree, k + 1) for tree in trees]
    return trees, all(tree.length.max() <= k for tree in trees)


def _frequent_leaves(run: AprioriRun, search: Search, trees: list[Itemsets], k: int) -> list[Itemsets]:
    paths = [tree.leading_to(k) for tree in trees]
    counted = _count(run, search, [tree.select(path) for tree, path in zip(trees, paths, strict=True)])
    for tree, path, counts in zip(trees, paths, counted, strict=True):
        tree.count[path] = counts
    return [tree.frequent(1) for tree in trees]


def _frequent_pairs(run: AprioriRun, search: Search, trees: list[Itemsets]) -> list[Itemsets]:
    results = run.map_reduce(CountPairs, (search, []), run.dataset.file_ranges, search.reducers)
    row_starts = np.arange(len(search.names)) * np.arange(-1, len(search.names) - 1) // 2
    grown = []
    for fit, tree in enumerate(trees):
        own = by_key([(key, value) for key, value in results if key[0] == fit])
        cells, counts = map(np.concatenate, zip(*own, strict=True))
        rarer = np.searchsorted(row_starts, cells, side="right") - 1
        grown.append(tree.grow(np.searchsorted(tree.item, rarer), cells - row_starts[rarer], counts))
    return grown


def _count(run: AprioriRun, search: Search, trees: list[Itemsets]) -> list[np.ndarray]:
    """Each node's count in all the splits, or 0 where it is below the threshold."""
    results = run.map_reduce(CountCandidates, (search, trees), run.dataset.file_ranges, search.reducers)
    totals = [np.zeros_like(tree.count) for tree in trees]
    for (fit, _), result in results:
        if fit != SAMPLE:
            nodes, counts = result
            totals[fit][nodes] = counts
    _save_samples(run, results)
    return totals


def _sampling(run: AprioriRun, search: Search) -> Search:
    """Have a job sample the baskets too, if the ranking needs that."""
    fits = run.fits if run.params.counts_pairs else []
    return replace(search, samplings=[plan_sampling(run.dataset.profiles(fit)[ITEMS], run.params) for fit in fits])


def _save_samples(run: AprioriRun, results: list[Pair]) -> None:
    if samples := by_key([(key, sample) for key, sample in results if key[0] == SAMPLE]):
        run.save(SAMPLES, samples)


def _by_rules_alone(run: AprioriRun, fit: int) -> Recommender:
    profile = run.dataset.profiles(run.fits[fit])[ITEMS]
    sampling = plan_sampling(profile, run.params)
    counts = np.array([profile.categories[item] for item in sampling.items.to_pylist()], np.int64)
    sizes, pairs = (profile.rows, run.params.threshold(profile.rows)), Pairs.none(len(counts))
    return Recommender(sampling.items, counts, *sizes, pairs, sampling.share, Ranking("confidence"), run.params.fill)


def _unite(search: Search, branches: list[Pair]) -> list[Itemsets]:
    return [reduce(operator.add, (tree for key, tree in branches if key[0] == fit)) for fit in range(len(search.fits))]


def _save_frequent(run: AprioriRun, search: Search, trees: list[Itemsets]) -> None:
    budgets.check_itemsets(max(map(len, trees)), run.params)
    for tree, baskets in zip(trees, search.baskets, strict=True):
        tree.count[0] = baskets
    run.save(FREQUENT, (search, trees))


def _published(tree: Itemsets, params: AprioriParams) -> np.ndarray:
    if params.itemsets == "all":
        return tree.length > 0
    return tree.closed() if params.itemsets == "closed" else tree.maximal()


def _derive(run: AprioriRun, tree: Itemsets) -> Rules:
    params = run.params
    confidence = DEFAULT_CONFIDENCE if params.min_confidence is None else params.min_confidence
    others = (params.min_lift, params.min_leverage, params.min_conviction)
    floors = np.array([confidence, *(-np.inf if floor is None else floor for floor in others)])
    max_consequent = params.longest if params.max_consequent is None else params.max_consequent
    if (derived := derive_rules(tree, floors, max_consequent, params.max_rules, params.prune_rules)) is not None:
        return derived
    refusal = budgets.too_many_rules(params, confidence)
    if params.asks_for_rules:
        raise HeadframeError(refusal)
    # Dense data has a thousand rules to an itemset, and a job that names no rule filter may want itemsets only.
    run.note(f"The itemsets are published without any rules. {refusal}")
    return Rules.empty(0)
