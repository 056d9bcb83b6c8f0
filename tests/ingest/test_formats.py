"""One table, saved in the ways that people save tables."""

import bz2
import csv
import gzip
import io
import json
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from headframe import HeadframeError
from tests.steps.stage.staged import staged
from tests.support import public

CLEAN = {
    "size": [1234.5, -3.25, None, 0.5, 20.0, 7.75],
    "count": [1.0, 20.0, 3.0, 4000.0, 5.0, 6.0],
    "city": ["Köln", "New York", "Köln", None, "New York", "Köln"],
    "label": ["a", "b", "a", "b", "b", "a"],
}
ROWS = [
    ["1234.5", "1", "Köln", "a"],
    ["-3.25", "20", "New York", "b"],
    ["", "3", "Köln", "a"],
    ["0.5", "4000", "", "b"],
    ["20", "5", "New York", "b"],
    ["7.75", "6", "Köln", "a"],
]
MARKED = [[cell or "?" for cell in row] for row in ROWS]


def saved(rows=ROWS, header=tuple(CLEAN), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows([header, *rows] if header else rows)
    return text.getvalue()


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


CSV = saved()
BODY = saved(header=None)
CELLS = [list(CLEAN), *zip(*CLEAN.values(), strict=True)]
ARFF = """% about
@RELATION r
@attribute size real
@attribute 'count' integer
@attribute city string
@attribute label{a,b}
@DATA
"""
SEMICOLONS = saved(delimiter=";").replace(".", ",")
SAME = {
    "plain": CSV,
    "no final newline": CSV.rstrip(),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "bom": CSV.encode("utf-8-sig"),
    "utf-16": saved(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "latin-1": CSV.encode("latin-1"),
    "latin-1 without a last line end": CSV.rstrip().encode("latin-1"),
    "decomposed accents": CSV.replace("ö", "o\u0308"),
    "gzip": gzip.compress(CSV.encode()),
    "gzip of two members": gzip.compress(CSV[:40].encode()) + gzip.compress(CSV[40:].encode()),
    "bz2": bz2.compress(CSV.encode("latin-1")),
    "zstd": pa.compress(CSV.encode(), "zstd", asbytes=True),
    "lz4": pa.compress(CSV.encode(), "lz4", asbytes=True),
    "hive": saved([[cell or "\\N" for cell in row] for row in ROWS], delimiter="\x01"),
    "pipes": saved(delimiter="|"),
    "decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1234,5", "1.234,5").replace("4000", "4.000"),
    "thousands commas": CSV.replace("1234.5", '"1,234.5"').replace("4000", '"4,000"'),
    "money": CSV.replace("1234.5", "$1234.50").replace("-3.25", "($3.25)").replace("0.5", "50%"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "padded": saved(MARKED, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "quoted newline": CSV.replace("New York", '"New\nYork"'),
    "aligned": "".join(" ".join(f"{cell:>10}" for cell in row) + "\n" for row in [CLEAN, *MARKED]),
    "single spaces": saved(MARKED, delimiter=" "),
    "titles": "Sales, by city\n\nExported:,Monday\n" + CSV,
    "padded titles": "Sales,,,\n,,,\n" + CSV,
    "group names": "Amounts,,Places,\n" + CSV,
    "empty rows": CSV.replace("\n20", "\n\n,,,\n  \n20") + ",,,\n\n",
    "trailing separators": CSV.replace("\n", ",\n"),
    "trailing separators below the header": saved([]) + BODY.replace("\n", ",\n"),
    "header repeated": saved(ROWS[:3]) + saved(ROWS[3:]),
    "NA for a number": CSV.replace("\n,3", "\nNA,3"),
    "arff": ARFF + "% a comment\n" + saved(MARKED, None, quotechar="'").replace("New York", "'New York'"),
    "json lines": "".join(json.dumps(dict(zip(CLEAN, row, strict=True))) + "\n" for row in CELLS[1:]),
    "json lines of text": "".join(json.dumps(dict(zip(CLEAN, row, strict=True))) + "\n\n" for row in ROWS),
    "parquet": pa.table(CLEAN),
    "xlsx": workbook(Notes=[["Read me"]], Data=[["Sales"], [], *CELLS]),
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_clean_table(tmp_path, form):
    assert staged(tmp_path, SAME[form]).values == CLEAN


@pytest.mark.parametrize("text", [BODY, SEMICOLONS.partition("\n")[2], "Sales\n" + BODY], ids=range(3))
def test_without_a_header_the_columns_are_numbered(tmp_path, text):
    assert staged(tmp_path, text).values == {f"column_{index}": each for index, each in enumerate(CLEAN.values())}


def test_quoted_separators_and_quotes_stay_in_their_value(tmp_path):
    words = ['5" nail', "a,b", "c;d", "it's"]
    assert staged(tmp_path, saved([[word, 1] for word in words], ["thing", "y"])).values["thing"] == words


@pytest.mark.parametrize(
    ("text", "column", "values"),
    [
        (",a,y\n0,7,p\n1,8,q\n", "a", [7, 8]),
        ("a,y\n'x',0\n'tis,1\nboys',0\n", "a", ["'x'", "'tis", "boys'"]),
        ("1,Comedy|Drama,p\n2,War|Drama,q\n", "column_1", ["Comedy|Drama", "War|Drama"]),
        ("PAR1,PAR2,y\n7,1,p\n8,2,q\n", "PAR1", [7, 8]),
    ],
    ids=["an unnamed index", "apostrophes", "pipes in a value", "Parquet's first bytes"],
)
def test_look_alikes_are_not_taken_for_syntax(tmp_path, text, column, values):
    assert staged(tmp_path, text).values[column] == values


@pytest.mark.parametrize("quote", ["none", "'"])
def test_a_mark_that_the_job_file_makes_ordinary_stays_in_its_value_after_padding(tmp_path, quote):
    outcome = staged(tmp_path, 'x, city, y\n1, "Lyon", a\n2, "Rome", b\n', source={"quote": quote})
    assert outcome.values["city"] == ['"Lyon"', '"Rome"']


def test_a_large_utf_16_file_is_read_to_its_end(tmp_path):
    assert staged(tmp_path, (CSV + BODY * 6_000).encode("utf-16")).staged.profiles["city"].categories["Köln"] == 18_003


def test_an_unclear_number_matters_only_where_it_is_read(tmp_path):
    assert staged(tmp_path, 'x,z,y\n"1,234",1,a\n"5,678",2,b\n', source={"ignore": [0]}).values["z"] == [1, 2]


def test_names_match_whatever_their_case_and_spacing(tmp_path):
    outcome = staged(tmp_path, CSV.replace("label", " Label "), source={"target": "label", "ignore": "CITY"})
    assert list(outcome.values) == ["size", "count", "Label"]


def zipped():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("a.csv", CSV)
    return file.getvalue()


def parquet_bytes():
    file = io.BytesIO()
    pq.write_table(pa.table(CLEAN), file)
    return file.getvalue()


YEARS = "2025,2026,2027,label\n" + "5,1,8,a\n2,9,4,b\n" * 10
REFUSED = {
    "no bytes": ("", "is empty: it holds no rows"),
    "blank lines": ("\n \n", "is empty: it holds no rows"),
    "header only": (saved([]), "is empty: it holds no rows"),
    "empty parquet": (pa.table(CLEAN).slice(0, 0), "is empty: it holds no rows"),
    "words only": ("red,big\nblue,small\n", r"line 1 \(red, big\) may be a header .* source.header"),
    "years for names": (YEARS, "may be a header"),
    "unclear comma": ('x,y\n"1,234",a\n"5,678",b\n', "'x' holds 1,234, .* source.decimal"),
    "unclear point": ("x;y\n1.234;a\n5.678;b\n", "'x' holds 1.234, .* source.decimal"),
    "short header": ("a,b,c\n1,2,3,4\n5,6,7,8\n", "header on line 1 has 3 fields, but most rows have 4"),
    "repeated name": ("a,a,y\n1,2,3\n", "two columns named 'a'"),
    "open quote": (CSV + '1,2,"Lyon,a\n3,4,Lyon,b\n', "line 8, opens a quote that is never closed"),
    "stray quote": (CSV + '1,2,"Lyon,a\n3,4,Lyon,b\n5,6,"Rome",a\n', "line 8: .* look for a stray quote"),
    "totals": (CSV + "Total,4035,,\n", "line 8: 'Total,4035,,' is a row of totals"),
    "cut gzip": (gzip.compress(CSV.encode())[:-12], "cut short or damaged"),
    "cut parquet": (parquet_bytes()[:-12], "cut short or damaged"),
    "binary": (bytes(range(256)) * 9, "neither text, Parquet, ORC, Avro nor a workbook"),
    "zip": (zipped(), "If it is a zip archive, unpack it"),
    "two sheets": (workbook(A=CELLS, B=CELLS), "sheets A, B. Choose one with source.sheet"),
    "json array": (json.dumps([{"x": 1, "y": 2}], indent=1), "JSON, but not JSON Lines"),
    "sparse arff": (ARFF + "{0 1, 3 a}\n", "sparse ARFF"),
    "late latin-1": (
        (CSV + BODY * 15_000).replace("ö", "o").encode() + b"1,2,K\xf6ln,a\n",
        "line 90,008, is not UTF-8",
    ),
    "long line": (CSV + "x" * (3 << 20), "longer than the limit of 1 MiB"),
    "too wide": (("1," * 5_000 + "1\n") * 3, "5,001 columns, over the limit of 5,000"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path, form):
    data, message = REFUSED[form]
    with pytest.raises(HeadframeError, match=message):
        staged(tmp_path, data)


@pytest.mark.parametrize(
    ("data", "source", "first_column"),
    [
        ("red,big\nblue,small\n", {"header": True}, ["blue"]),
        ("red,big\nblue,small\n", {"header": False}, ["red", "blue"]),
        ("red,big\nblue,small\n", {"target": "big"}, ["blue"]),
        (YEARS, {"target": "label"}, [5, 2] * 10),
        ("x;y\n1.234;a\n5.678;b\n", {"decimal": ","}, [1234, 5678]),
        ("x;y\n1.234;a\n5.678;b\n", {"decimal": "."}, [1.234, 5.678]),
        ("x:y\n1:a\n2:b\n", {"delimiter": ":"}, [1, 2]),
        ("x,y\nТверь,1\n".encode("cp1251"), {"encoding": "cp1251"}, ["Тверь"]),  # noqa: RUF001
        (workbook(A=CELLS[:3], B=CELLS), {"sheet": "A"}, [1234.5, -3.25]),
        ("x,y\n-999,a\nunknown,b\n3,a\n4,a\n", {"missing": [-999, "unknown"]}, [None, None, 3, 4]),
    ],
    ids=range(10),
)
def test_the_job_file_settles_what_the_data_leaves_open(tmp_path, data, source, first_column):
    assert next(iter(staged(tmp_path, data, source=source).values.values())) == first_column


@pytest.mark.parametrize(
    ("name", "target", "rows", "columns", "classes"),
    [
        ("adult-train.csv.gz", -1, 32_561, 15, 2),
        ("breast-cancer.arff", "Class", 286, 10, 2),
        ("census_income_1994_1995_test.csv.gz", -1, 99_762, 42, 2),
        ("census_income_1994_1995_train.csv.gz", -1, 199_523, 42, 2),
        ("covertype-kaggle-train.csv.gz", "Cover_Type", 15_120, 56, 7),
        ("covertype-scaled-sample.csv.gz", "Cover_Type", 92_962, 55, 7),
        ("delta.elevators.arff", "Se", 9_517, 7, 26),
        ("diabetes.arff", "class", 768, 9, 2),
        ("fars.dat.gz", "INJURY_SEVERITY", 100_968, 30, 8),
        ("hepatitis.data", 0, 155, 20, 2),
        ("iris.data", -1, 150, 5, 3),
        ("kddcup.data_10_percent.gz", -1, 494_021, 42, 23),
        ("letter-recognition.data", 0, 20_000, 17, 26),
        ("magic.dat.gz", -1, 19_020, 11, 2),
        ("pendigits.arff", "class", 10_992, 17, 10),
        ("pima.dat", "Class", 768, 9, 2),
        ("poker-hand-training-true.data", -1, 25_010, 11, 10),
        ("processed.cleveland.data", -1, 303, 14, 5),
        ("shuttle.tsv.gz", "target", 58_000, 10, 7),
        ("wine.data", 0, 178, 14, 3),
        ("../regression/UniversalBank.csv", "Personal Loan", 5_000, 14, 2),
    ],
)
def test_public_tables_stage_as_they_are(tmp_path, name, target, rows, columns, classes):
    outcome = staged(tmp_path, public("classification") / name, source={"target": target})
    record = outcome.staged
    assert (record.rows_staged, record.rows_rejected, len(record.columns)) == (rows, 0, columns)
    assert len(record.profiles[outcome.run.dataset.target.name].categories) == classes
    assert {column.name.lower() for column in record.columns if column.role == "ignored"} <= {"id"}
    if name.startswith("census"):
        assert "NA" in record.profiles["column_11"].categories
