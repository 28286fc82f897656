import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper

from offramp.importers.class_names import class_names, names_on_lines


def carrying(nodes=(), **metadata):
    model = helper.make_model(helper.make_graph(nodes, "net", [], []))
    helper.set_model_props(model, metadata)
    return model


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.lists(st.text(min_size=1), min_size=2, max_size=12, unique=True), st.sampled_from([json.dumps, repr])
)
def test_any_names_are_read_from_lists_and_mappings_in_either_direction(names, write):
    backwards = list(enumerate(names))[::-1]
    assert class_names(carrying(classes=write(names))) == names
    assert class_names(carrying(id2label=write(dict(backwards)))) == names
    assert class_names(carrying(class_to_idx=write({name: at for at, name in backwards}))) == names


@pytest.mark.parametrize("text", ["01,tabby cat,010", "01, tabby cat, 010", "01\r\ntabby cat\r\n010\r\n"])
def test_plain_lists_stay_text(text):
    assert class_names(carrying(Labels=text)) == ["01", "tabby cat", "010"]


@pytest.mark.parametrize(
    "text", ["", "1000", "labels.txt", "[print('a'), 'b']", "{1: 'a', 5: 'b'}", "[[1], [2]]"]
)
def test_other_text_gives_no_names(text):
    assert class_names(carrying(labels=text, author="a,b")) is None


def test_a_zip_map_names_its_classes():
    node = helper.make_node("ZipMap", ["p"], ["map"], domain="ai.onnx.ml", classlabels_strings=["é", "b"])
    assert class_names(carrying([node])) == ["é", "b"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "café\r\ntabby, cat\r\n2 euro\r\n\r\n",
        "0 café\n1 tabby, cat\n2 2 euro",
        "3: 2 euro\n1: café\n2: tabby, cat",
    ],
)
def test_a_labels_file_may_be_numbered_and_saved_in_any_usual_way(text, encoding):
    assert names_on_lines(text.encode(encoding)) == ["café", "tabby, cat", "2 euro"]
