import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from tests.chromium import open_page
from tests.support import published, train

MARKUP = '"><script>alert(1)</script><img src=x>'
OUR_TAGS = {"html", "head", "meta", "title", "style", "body", "header", "h1", "h2", "h3", "p", "b", "i", "span"}
OUR_TAGS |= {"strong", "div", "ul", "li", "code", "section", "figure"}
OUR_TAGS |= {"table", "tr", "th", "td", "details", "summary", "svg", "path", "text"}


class Page(HTMLParser):
    def __init__(self, result):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.html = (Path(result.path) / "report.html").read_text(encoding="utf-8")
        self.feed(self.html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, text):
        if text.strip():
            self.texts.append(" ".join(text.split()))

    def after(self, text, count):
        start = self.texts.index(text) + 1
        return self.texts[start : start + count]


def rows(seed, count=200):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=count)
    return x, x + 0.3 * rng.normal(size=count)


def marked_up(algorithm):
    x, y = rows(0)
    if algorithm == "apriori":
        return pa.table({"items": [[MARKUP, "tea"], ["tea"], ["jam"]] * 5}), {}, {"min_support": 0.2}
    target = y if algorithm == "curve" else np.where(y > 0, f"{MARKUP} class", "plain")
    return pa.table({MARKUP: x, f"{MARKUP} target": target}), {"target": -1}, {}


@pytest.mark.parametrize(
    ("algorithm", "pictures"),
    [
        ("chi", {"Top rules", "Fuzzy labels", "Precision and recall", "Calibration", "Lift by decile"}),
        ("apriori", {"Rules by lift", "Support and confidence", "Frequent itemsets by length"}),
        ("cpbpnn", {"The cascade", "Back-propagation", "Confusion matrix"}),
        ("ebat", {"Features", "Search for weights", "Confusion matrix"}),
        ("curve", {"Fitted curve", "Clusters of local fits", "Coefficients"}),
    ],
)
def test_each_report_has_its_pictures_loads_nothing_and_shows_markup_as_text(tmp_path, algorithm, pictures):
    table, source, params = marked_up(algorithm)
    page = Page(train(tmp_path, algorithm, table, source=source, params=params, splits=2))
    assert pictures | {"Passed the gate", "Validation", "Time per phase"} <= set(page.texts)
    assert any(MARKUP in text for text in page.texts)
    assert page.tags <= OUR_TAGS
    assert not {"src", "href"} & page.attributes
    assert not re.search(r"url\(|@import|https?:|\b(nan|inf|None)\b", page.html)


def test_a_refused_version_is_shown_against_the_champion(tmp_path):
    (x, y), (other, _) = rows(0), rows(1)
    champion = train(tmp_path, "curve", pa.table({"x": x, "y": y}), source={"target": "y"})
    refused = train(tmp_path, "curve", pa.table({"x": x + 3, "y": other}), source={"target": "y"})
    page = Page(refused)
    assert page.after("Refused by the gate", 1) == [refused.reason]
    assert page.after("RMSE", 2) == [f"{refused.metrics['rmse']:.4g}", f"champion {champion.metrics['rmse']:.4g}"]
    assert {f"{champion.version} (champion)", "RMSE by version", "Drift from the champion's data"} <= set(page.texts)
    assert page.after("warning", 1) == ["shift"]


def test_a_damaged_earlier_version_is_left_out_of_the_history(tmp_path):
    table, settings = pa.table(rows(0), ["x", "y"]), {"source": {"target": "y"}, "promote": {"mode": "never"}}
    damaged = train(tmp_path, "curve", table, **settings)
    next(Path(damaged.path).glob("metrics/*.parquet")).write_bytes(b"")
    assert damaged.version not in Page(train(tmp_path, "curve", table, **settings)).html


def test_the_confusion_matrix_holds_the_published_counts(tmp_path):
    x, y = rows(0, 600)
    result = train(tmp_path, "chi", pa.table({"x": x, "y": np.where(y > 0, "up", "down")}), source={"target": "y"})
    cells = [
        row for row in published(result, "metrics").to_pylist() if (row["metric"], row["part"]) == ("confusion", "test")
    ]
    counts = [f"{row['value']:.0f}" for row in cells]
    shown = Page(result).after("Recall", 7)
    assert shown[:3] + shown[4:] == ["down", *counts[:2], "up", *counts[2:]]


def test_many_rules_give_a_small_page_led_by_the_highest_lift(tmp_path):
    rng = np.random.default_rng(0)
    baskets = [[f"item{n}" for n in np.flatnonzero(rng.random(12) < 0.7)] for _ in range(300)]
    result = train(
        tmp_path, "apriori", pa.table({"items": baskets}), params={"min_support": 0.05, "min_confidence": 0.1}
    )
    rules, page = published(result, "model/rules"), Page(result)
    assert len(rules) > 100_000 > len(page.html)
    assert page.after("Baskets with", 7)[-1] == f"{rules['lift'].to_numpy().max():.4g}"


def test_apriori_charts_the_gates_metric_though_no_basket_is_held_out(tmp_path):
    baskets = pa.table({"items": [["tea", "jam"], ["tea", "jam", "bread"], ["bread", "cheese"]] * 40})
    pages = [Page(train(tmp_path, "apriori", baskets, params={"min_support": 0.1}, seed=seed)) for seed in (0, 1)]
    assert [text for text in pages[1].texts if text.endswith(" by version")] == ["Hit rate by version"]


ILLEGIBLE = """() => [...document.querySelectorAll("body *")].filter(node => {
    const box = node.getBoundingClientRect(), hasText = [...node.childNodes].some(n => n.nodeValue?.trim());
    const size = parseFloat(getComputedStyle(node).fontSize) * (node.getScreenCTM?.().a ?? 1);
    const card = (node.closest(".card") ?? document.documentElement).getBoundingClientRect();
    const isCut = box.left < card.left || box.right > card.right || node.scrollWidth > node.clientWidth + 1;
    return hasText && box.width && (size < 12 || (isCut && !node.getScreenCTM) || box.right > card.right);
}).map(node => node.textContent)"""


@pytest.mark.parametrize("algorithm", ["chi", "curve"])
def test_on_a_phone_and_a_laptop_no_text_is_small_or_cut(tmp_path, algorithm):
    (x, y), long = rows(0, 600), "average_monthly_spend_of_the_household_in_euro_"
    classes = np.array([f"Premium subscription with annual billing, tier {n}" for n in range(5)])
    target = y * 1e9 if algorithm == "curve" else classes[np.digitize(y, [-1, -0.3, 0.3, 1])]
    table = pa.table({long + "online": x * 1e7, long + "in_store": rows(1, 600)[0], "y": target})
    result = train(tmp_path, algorithm, table, source={"target": "y"})
    with open_page(390) as page:
        for width in (390, 1280):
            page.set_viewport_size({"width": width, "height": 900})
            page.goto((Path(result.path) / "report.html").as_uri())
            assert page.evaluate(ILLEGIBLE) == []


def test_a_model_without_rules_says_so(tmp_path):
    result = train(tmp_path, "apriori", pa.table({"items": [["tea"], ["jam"]]}), params={"min_support": 0.9})
    assert "No rules" in Page(result).texts
