"""The figures that the built-in suites bound."""

from collections.abc import Iterator

from headframe.core.dataset import ITEMS, Column, Dataset
from headframe.core.profiles import Profile
from headframe.schemas.validation import SAMPLES
from headframe.steps.stage.records import Staged
from headframe.steps.validate.leaks import leak_scores
from headframe.steps.validate.statistics import Statistic, count, percent


def read_figures(dataset: Dataset, staged: Staged) -> list[Statistic]:
    target = dataset.target
    if target is None:
        return list(_of_baskets(staged.profiles[ITEMS]))
    rows = staged.profiles[target.name].rows
    statistics = [Statistic("rows", None, rows, f"The source has {count(rows, 'row')}.")]
    if target.kind == "categorical":
        statistics += _of_classes(target.name, staged)
    else:
        statistics.append(_varies(target, staged.profiles[target.name]))
    for column in dataset.features:
        profile = staged.profiles[column.name]
        share = profile.missing / profile.rows
        statistics.append(_varies(column, profile))
        statistics.append(
            Statistic("missing", column.name, share, f"{column.name!r} is missing in {percent(share)} of rows.")
        )
    for name, score in leak_scores(staged.sample, dataset.features, target).items():
        words = f"{name!r} alone explains {percent(score)} of the target {target.name!r}."
        statistics.append(Statistic("target_leak", name, score, words))
    return statistics


def _varies(column: Column, profile: Profile) -> Statistic:
    words = f"{column.name!r} {'varies' if profile.varies else 'never varies'}."
    return Statistic("varies", column.name, profile.varies, words)


def _of_classes(name: str, staged: Staged) -> Iterator[Statistic]:
    classes = staged.profiles[name].categories
    rarest = sorted(classes, key=classes.__getitem__)[:SAMPLES]
    words = f"The target {name!r} has {count(len(classes), 'class', 'classes')}."
    yield Statistic("classes", name, len(classes), words, rarest)
    fewest = classes[rarest[0]]
    words = f"The rarest class of {name!r}, {rarest[0]!r}, has {count(fewest, 'row')}."
    yield Statistic("smallest_class", name, fewest, words, rarest[:1])
    if tested := staged.test_profiles.get(name):
        unknown = [label for label in tested.categories if label not in classes]
        rows = sum(tested.categories[label] for label in unknown)
        such_as = f", such as {unknown[0]!r}" if unknown else ""
        words = f"evaluate.test has {count(rows, 'row')} of classes that the source lacks{such_as}."
        yield Statistic("unknown_test_classes", name, rows, words, unknown[:SAMPLES])


def _of_baskets(profile: Profile) -> Iterator[Statistic]:
    items, longest = len(profile.categories), int(profile.high)
    yield Statistic("items", ITEMS, items, f"The baskets hold {count(items, 'distinct item')}.")
    yield Statistic("longest_basket", ITEMS, longest, f"The longest basket has {count(longest, 'item')}.")
