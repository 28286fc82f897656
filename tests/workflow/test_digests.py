import os
import subprocess
import sys

import onnx
import PIL
import pytest
import yaml

from offramp.workflow import code, user_files

MODULE = '''"""About."""
import numpy

def f():
    """Does."""
    from offramp import b
    return 1  # one
'''


@pytest.fixture
def digest_of(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(code, "SOURCE_ROOT", tmp_path)
    monkeypatch.setattr(code, "HOME", tmp_path)
    (tmp_path / "script.py").write_text("from offramp.a import f")

    def digest(**sources):
        for name, text in ({"a": MODULE, "b": "x = 1", "unused": "x = 1"} | sources).items():
            file = tmp_path / "offramp" / (name if "." in name else f"{name}.py")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        code.code_of.cache_clear()
        code._parts.cache_clear()
        code._source.cache_clear()
        return code.code_of(tmp_path / "script.py")

    return digest


def test_only_code_that_a_script_runs_changes_its_digest(digest_of):
    before = digest_of()
    assert list(before[1]) == ["numpy"]
    assert digest_of(a=MODULE.replace("one", "two").replace("About", "On").replace("Does", "Is")) == before
    assert digest_of(unused="x = 2") == before
    assert digest_of(a=MODULE.replace("1", "2")) != before
    assert digest_of(b="x = 2") != before


@pytest.mark.parametrize(
    ("importing", "edited"),
    [
        ("", "__init__"),
        ("import offramp.p.q.deep", "p/__init__"),
        ("from offramp.p import q", "p/q/__init__"),
        ("from offramp.p import *", "p/passed_on"),
        ("from .p.q import deep", "b"),
        ("from . import b", "b"),
        ("importlib.import_module('offramp.b')", "b"),
        ("import offramp.p.q.deep", "p/templates/page.html"),
        ("pins = HOME / 'envs/pins.txt'", "../envs/pins.txt"),
        ("from offramp.agent import serve", "agent/trial"),
        ("from offramp.sources.convert import converted", "sources/timm_name"),
        ("from offramp.workflow.gathering import gather", "workflow/gathering"),
    ],
)
def test_whatever_a_script_reaches_changes_its_digest(importing, edited, digest_of):
    package = {"p/__init__": "from .passed_on import x", "p/q/__init__": "", "p/q/deep": "from ...b import x"}
    sources = package | {"agent/serve": "", "sources/convert": "", "a": importing}
    assert digest_of(**sources | {edited: "x = 1"}) != digest_of(**sources | {edited: "x = 2"})


def test_every_library_counts_under_the_name_that_pip_knows(digest_of):
    versions = digest_of(a="import json, tqdm, yaml\nfrom PIL import Image")[1]
    assert versions == {"PyYAML": yaml.__version__, "pillow": PIL.__version__}


def test_a_job_depends_only_on_what_it_takes_from_run_py(digest_of):
    def digest(source, importing="from offramp.agent.run import read"):
        return digest_of(**{"a": importing, "agent/run": source})

    source = "LIMIT = 1\ndef check(): return LIMIT\ndef read(): return check() + 2\ndef other(): return 3"
    assert digest(source.replace("3", "4")) == digest(source)
    assert digest(source.replace("2", "4")) != digest(source)
    assert digest(source.replace("1", "4")) != digest(source)
    assert digest(f"{source}\nLIMIT += 1") != digest(source)
    assert digest("from math import floor as read") != digest("from math import ceil as read")
    whole = "from offramp.agent import run"
    assert digest(source.replace("3", "4"), whole) != digest(source, whole)


def test_new_bytes_under_an_old_date_are_seen_in_external_weights(net, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(onnx.load(net.root / "net.onnx"), "net.onnx", save_as_external_data=True, location="weights")

    def digests():
        user_files.outside_digests.cache_clear()
        return user_files.outside_digests(tmp_path / "net.onnx")

    before, status = digests(), (tmp_path / "weights").stat()
    (tmp_path / "net.onnx").touch()
    assert digests() == before
    (tmp_path / "weights").write_bytes(bytes(status.st_size))
    os.utime("weights", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert digests() != before


def test_only_a_table_that_may_label_images_counts_in_their_folders_digest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (photos := tmp_path / "photos").mkdir()
    (photos / "a.png").touch()

    def digests(name, text):
        (photos / name).write_text(text)
        user_files.outside_digests.cache_clear()
        return user_files.outside_digests(photos)

    before = digests("_classes.csv", "filename,cat,dog\na.png,1,0")
    assert digests("notes.csv", "camera,lens\nA,B") == before
    assert digests("_classes.csv", "filename,cat,dog\na.png,0,1") != before


def test_a_list_is_digested_with_its_images_and_needs_pandas_only_after_an_edit(tmp_path):
    (tmp_path / "list.csv").write_text("id,cat,dog\na,1,0")
    (tmp_path / "labels.csv").write_text("path,label\nelsewhere.png,cat")
    program = (
        "import sys, pathlib, offramp.cli, offramp.workflow.session as s;"
        "print([s.outside_digests(pathlib.Path(name)) for name in ('list.csv', 'labels.csv')]);"
        "print('pandas' in sys.modules)"
    )

    def digests(name, text):
        (tmp_path / name).write_text(text)
        return subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True).splitlines()

    old, new = digests("a.jpg", "old"), digests("a.jpg", "new")
    edited, other = digests("list.csv", "id,cat,dog\nb,1,0"), digests("b.jpg", "other")
    assert len({old[0], new[0], edited[0], other[0]}) == 4
    assert [new[1], edited[1], other[1]] == ["False", "True", "False"]
