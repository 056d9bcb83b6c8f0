from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import headframe
from headframe import HeadframeError
from tests.support import train

NAME = '<b>"size" & more'
JOB = {"name": "job", "algorithm": "curve", "source": {"target": "price"}}


def homes(rows=300):
    random = np.random.default_rng(0)
    size, town = random.uniform(30, 200, rows), random.choice(["Ayr", "Ely"], rows)
    return pd.DataFrame({NAME: size, "town": town, "price": 3 * size + 40 * (town == "Ely") + random.normal(size=rows)})


def test_a_frame_gives_the_model_that_its_file_gives(tmp_path, store):
    table = pa.Table.from_pandas(frame := homes())
    expected = train(tmp_path / "file", "curve", table, source=JOB["source"]).metrics
    views = table.set_column(1, "town", table["town"].cast(pa.string_view()))
    for data in (table, views, frame.astype({"town": "category"}), frame.set_index("town")):
        assert headframe.run(JOB, data=data, store=store).metrics == pytest.approx(expected)


def test_a_frame_of_baskets_needs_no_source(store):
    frame = pd.DataFrame({"items": [["tea", "milk"], ["tea", "milk", "jam"], ["bread"]] * 10})
    job = {"name": "job", "algorithm": "apriori", "params": {"min_support": 0.5}}
    assert headframe.run(job, data=frame, store=store).metrics["rules"] == 2


def test_errors_speak_of_the_frame(store):
    with pytest.raises(HeadframeError, match=r"the frame has no column 'price'\. Did you mean 'prices'"):
        headframe.run(JOB, data=homes().rename(columns={"price": "prices"}), store=store)
    with pytest.raises(HeadframeError, match="This str is not a table"):
        headframe.run(JOB, data="homes.csv", store=store)


def test_a_result_and_a_model_show_the_report_and_nothing_escapes_its_frame(store):
    result = headframe.run(JOB, data=homes(), store=store)
    for shown in (result, headframe.load("job", store=store)):
        parser, tags = HTMLParser(), []
        parser.handle_starttag = lambda tag, attributes, tags=tags: tags.append((tag, dict(attributes)))
        parser.feed(shown._repr_html_())
        [(tag, attributes)] = tags
        assert tag == "iframe" and attributes["sandbox"] is None
        assert attributes["srcdoc"] == Path(result.path, "report.html").read_text()
    Path(result.path, "report.html").unlink()
    assert result._repr_html_() is None
