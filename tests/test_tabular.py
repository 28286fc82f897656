import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from offramp.errors import OfframpError
from offramp.tabular import guarded, read_table, unguarded

HEADINGS = {"path": ["path"], "label": ["label"]}
CELLS = st.text('a0,;|\t"\n é#', max_size=6) | st.sampled_from(["NA", "null", "007", "1e3", "True"])


def read(folder, text):
    (folder / "t.csv").write_bytes(text.encode())
    return read_table(folder / "t.csv", HEADINGS, list(HEADINGS), 1)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    rows=st.lists(st.lists(CELLS, max_size=3), max_size=30),
    separator=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n"]),
)
def test_cells_and_their_lines_are_those_that_were_written(rows, separator, ending, tmp_path_factory):
    text, expected = io.StringIO(), {}
    writer = csv.writer(text, delimiter=separator, lineterminator=ending)
    writer.writerows([["A title"], [], ["path", "label", "a\nnote"]])
    for row in rows:
        if any(cells := [cell.strip() for cell in [*row, "", "", ""][:3]]):
            expected[text.getvalue().count("\n") + 1] = cells
        writer.writerow(row)
    table = read(tmp_path_factory.getbasetemp(), text.getvalue())
    assert dict(zip(table.cells.index, table.cells.to_numpy().tolist(), strict=True)) == expected


@pytest.mark.parametrize("width", [2, 30, 300])
def test_short_and_empty_rows_below_a_wide_header_are_read(width, tmp_path):
    for gap in range(0, 200, 23):
        text = "path,label" + ",x" * width + "\n" * gap + "\na,b" * 150
        assert read(tmp_path, text).cells[1].tolist() == ["b"] * 150


def test_a_further_cell_needs_a_place_in_the_header(tmp_path):
    assert read(tmp_path, "path,label,\na,cat,blurred").cells.loc[2].tolist() == ["a", "cat", "blurred"]
    assert read(tmp_path, "path,label\na,cat,,").cells.loc[2].tolist() == ["a", "cat"]
    with pytest.raises(OfframpError, match="line 3 has more cells"):
        read(tmp_path, "path,label\na,cat\nb,hot, dog")


def test_a_pasted_code_fence_is_no_row(tmp_path):
    assert read(tmp_path, "```csv\npath,label\na,cat\n```\n").cells.to_numpy().tolist() == [["a", "cat"]]


@given(st.text("'=+-@ \ta1", max_size=5))
def test_a_guarded_cell_is_no_formula_and_gives_its_text_back(text):
    assert not guarded(text).lstrip().startswith(tuple("=+-@"))
    assert unguarded(guarded(text)) == text


def test_only_what_looks_like_a_formula_is_guarded():
    assert list(map(guarded, ["=1+1", "'=1", "'tis", "a-b"])) == ["'=1+1", "''=1", "'tis", "a-b"]
    assert list(map(unguarded, ["=1+1", "'tis"])) == ["=1+1", "'tis"]
