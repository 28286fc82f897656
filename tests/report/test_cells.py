import pytest

from offramp.report.cells import column_texts
from offramp.report.summary import write_csv


@pytest.mark.parametrize(
    ("values", "heading", "expected"),
    [
        ([4.7, 4.7012, None], "W", ["4.70", "4.70", ""]),
        ([0.04929, 0.11, 12.0], "ms", ["0.049", "0.110", "12.000"]),
        ([3730.4, 912.0], "FoM", ["3,730", "912"]),
        ([0.001, 86.4], "top-1 %", ["0.00", "86.40"]),
        ([0.9996, 0.5], "threshold", ["0.9996", "0.5000"]),
        ([1200, None], "images", ["1200", ""]),
        ([0.0, 7, "a"], "mixed", ["0.00", "7", "a"]),
    ],
)
def test_a_column_has_one_number_of_decimals(values, heading, expected):
    assert column_texts([{heading: value} for value in values])[heading].tolist() == expected


def test_a_saved_table_keeps_whole_numbers_and_runs_no_formula(tmp_path):
    rows = [{"=a": "@b, c", "count": 1234567, "loss": -1 / 3}, {"=a": "NA", "count": None, "loss": None}]
    write_csv(tmp_path / "t.csv", rows)
    assert (tmp_path / "t.csv").read_bytes() == b"'=a,count,loss\r\n\"'@b, c\",1234567,-0.333333\r\nNA,,\r\n"
