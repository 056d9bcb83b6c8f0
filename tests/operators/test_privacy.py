import pytest

from headframe.operators.privacy import Privacy
from headframe.schemas.errors import HeadframeError
from tests.support import train

SECRETS = ["jo@example.com", "O'Neil@example.com", 'jo "J"; jo@example.com', "jo@example.com" * 20, "4915112345678"]
RULES = {
    "a rejected row": ("x", None),
    "a pattern": ("note", {"expect_column_values_to_match_regex": {"column": "note", "regex": "^ok"}}),
    "a set": ("note", {"expect_column_distinct_values_to_be_in_set": {"column": "note", "value_set": ["ok"]}}),
    "a mean": ("note", {"expect_column_mean_to_be_between": {"column": "note", "min_value": 0}}),
    "a range": ("x", {"expect_column_values_to_be_between": {"column": "x", "max_value": 1000}}),
}


@pytest.mark.parametrize(
    ("fault", "secret"),
    [(fault, secret) for fault in RULES for secret in (SECRETS[-1:] if fault == "a range" else SECRETS[:-1])],
    ids=lambda text: text[:14],
)
def test_real_messages_lose_their_values_and_keep_their_columns(tmp_path, fault, secret):
    (column, rule), quoted = RULES[fault], '"' + secret.replace('"', '""') + '"'
    rows = [f"{n / 7},ok,{n}" for n in range(300)]
    rows[40] = f"{quoted},ok,1" if column == "x" else f"1,{quoted},1"
    (tmp_path / "data.csv").write_text("\n".join(["x,note,y", *rows]))
    with pytest.raises(HeadframeError) as error:
        train(tmp_path, "curve", tmp_path / "data.csv", source={"target": "y"}, expect=[rule] if rule else [])

    privacy, mark = Privacy(), "4915112" if secret.isdecimal() else "@example"
    privacy.hide_all_but([rule])
    public = privacy.without_values(str(error.value))
    assert mark in str(error.value) and mark not in public
    assert repr(column) in public
