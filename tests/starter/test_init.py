import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import yaml

import headframe
from headframe.cli import main
from headframe.schemas.source import Source
from headframe.starter.guess import guess_job
from tests.support import public

X = np.random.default_rng(0).normal(size=60).round(3)
BASKETS = [["tea", "jam"], ["tea", "milk", "jam"], ["milk"], ["jam", "tea"], ["bread", "milk", "tea", "jam"]] * 6


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def init_and_run(*arguments):
    assert main(["init", *arguments, "-o", "job.yaml"]) == 0
    assert headframe.run("job.yaml", store="store").promoted
    return yaml.safe_load(Path("job.yaml").read_text())


def write_table(name="data.csv", **columns):
    pyarrow.csv.write_csv(pa.table(columns), name)
    return name


def test_a_table_of_classes_gets_a_classifier_and_a_relative_path():
    job = init_and_run(write_table(id=range(60), label=np.where(X > 0, "yes", "no"), x=X))
    assert (job["name"], job["algorithm"], job["source"]) == ("data", "chi", {"path": "data.csv", "target": "label"})
    assert re.search("id +left out: it looks like an id", Path("job.yaml").read_text())


def test_a_numeric_target_gets_a_curve_and_may_have_gaps():
    job = init_and_run(write_table(x=X, price=pa.array(3 * X + X[::-1], mask=np.arange(60) < 3)))
    assert (job["algorithm"], job["source"]["target"], job["source"]["max_rejected"]) == ("curve", "price", 0.1)


def test_the_options_overrule_the_guesses():
    job = init_and_run(
        write_table(a=X, b=3 * X + X**2, c=X > 0), "--target", "1", "--algorithm", "curve", "--name", "mine"
    )
    assert (job["name"], job["algorithm"], job["source"]["target"]) == ("mine", "curve", "b")


@pytest.mark.parametrize("layout", ["lines", "padded", "rows", "list", "text"])
def test_baskets_are_found_in_every_layout(layout):
    file, source = "data.csv", {}
    if layout in ("lines", "padded"):
        padding = [""] * 4 if layout == "padded" else []
        Path(file).write_text("".join(",".join([*basket, *padding][:4]) + "\n" for basket in BASKETS))
    elif layout == "rows":
        orders, items = zip(*((order, item) for order, basket in enumerate(BASKETS) for item in basket), strict=True)
        write_table(InvoiceNo=orders, StockCode=items)
        source = {"basket": "InvoiceNo", "item": "StockCode"}
    elif layout == "text":
        write_table(customer=range(30), products=["|".join(basket) for basket in BASKETS])
        source = {"item": "products"}
    else:
        file, source = "data.parquet", {"item": "bought"}
        pq.write_table(pa.table({"bought": BASKETS}), file)
    job = init_and_run(file)
    assert (job["algorithm"], job["source"]) == ("apriori", {"path": file, **source})


@pytest.mark.parametrize("odd", ["no", "007", "a: b # c", "two\nkeep: 1", "{{ ds }}", "it's [é], *"])
def test_odd_names_stay_text_even_when_the_comments_are_switched_on(odd):
    file = write_table(f"~{odd}.csv", **{f"{odd}!": X, odd: 2 * X + X[::-1]})
    job = init_and_run(f"./{file}", "--target", odd, "--set", "source.header=true")
    assert (job["source"]["target"], set(job)) == (odd, {"name", "algorithm", "source", "params"})

    _, rest = Path("job.yaml").read_text().split("\n", 1)
    Path("job.yaml").write_text(re.sub(r"(?m)^( *)# ", r"\1", rest))
    assert yaml.safe_load(Path("job.yaml").read_text())["expect"][0]["column"] == f"{odd}!"
    assert headframe.run("job.yaml", store="store").metrics["rmse"] > 0


def test_an_ambiguous_file_is_settled_by_the_setting_that_its_error_names(capsys):
    Path("data.csv").write_text("x;y\n" + "".join(f"{row},{row + 100};{int(row > 30)}\n" for row in range(1, 60)))
    assert main(["init", "data.csv"]) == 1
    assert "source.decimal" in capsys.readouterr().err
    assert init_and_run("data.csv", "--set", "source.decimal=,")["source"]["decimal"] == ","
    assert main(["init", "data.csv", "--set", "seed=1"]) == 1
    assert "init cannot set seed" in capsys.readouterr().err


def test_a_partition_goes_by_its_name_though_the_files_have_no_header():
    for day in (1, 2):
        (folder := Path(f"sales/dt=2027-01-0{day}")).mkdir(parents=True)
        (folder / "000000_0").write_text("".join(f"{x + day / 100}\x01{int(x > 0)}\n" for x in X))
    assert guess_job(Source(path="sales"), target="1").evaluate == {"time": "dt"}


def test_an_existing_file_is_never_overwritten(capsys):
    Path("data.yaml").write_text("mine")
    assert main(["init", write_table(x=X, y=X > 0)]) == 1
    assert "data.yaml exists, and is left as it is" in capsys.readouterr().err
    assert Path("data.yaml").read_text() == "mine"


def test_it_can_only_print(capsys, tmp_path):
    assert main(["init", write_table(x=X, y=X > 0), "-o", "-"]) == 0
    assert yaml.safe_load(capsys.readouterr().out)["source"]["path"] == str(tmp_path / "data.csv")
    assert not list(tmp_path.glob("*.yaml"))


def test_its_output_can_be_redirected_to_the_file_that_it_would_write():
    with Path("data.yaml").open("w") as file:
        subprocess.run(
            [Path(sys.executable).with_name("headframe"), "init", write_table(x=X, y=X > 0)], stdout=file, check=True
        )
    assert Path("data.yaml").read_text().count("algorithm: chi") == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "absent.csv"),
        (["data.csv", "--target", "prise"], "no column 'prise'. Did you mean 'price'?"),
        (["data.csv", "--algorithm", "chii"], "Did you mean 'chi'?"),
        (["data.csv", "--algorithm", "apriori"], "Cannot tell where the baskets are"),
        (["data.csv", "--name", "../up"], "is not a usable name"),
    ],
)
def test_a_mistake_is_explained_and_writes_nothing(arguments, message, capsys, tmp_path):
    write_table(x=X, price=X)
    assert main(["init", *arguments]) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("*.yaml"))


@pytest.mark.parametrize(
    ("file", "algorithm", "target"),
    [
        ("classification/iris.data", "chi", 4),
        ("classification/wine.data", "chi", 0),
        ("classification/letter-recognition.data", "chi", 0),
        ("classification/poker-hand-training-true.data", "chi", 10),
        ("classification/fars.dat.gz", "chi", "INJURY_SEVERITY"),
        ("classification/delta.elevators.arff", "curve", "Se"),
        ("baskets/groceries.csv", "apriori", None),
        ("baskets/retail.dat.gz", "apriori", None),
        ("baskets/chess.dat", "apriori", None),
        ("baskets/BreadBasket_DMS.csv", "apriori", None),
    ],
)
def test_public_files_are_guessed_rightly(file, algorithm, target):
    guess = guess_job(Source(path=str(public(file))))
    assert (guess.algorithm, guess.source.get("target")) == (algorithm, target)
