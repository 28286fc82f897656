import hashlib
import itertools
import os
import shutil
from pathlib import Path

import pytest

from offramp.agent.store import Store
from offramp.workflow.publishing import publish, read_record, rebuild_mark, work_folder

FOLDER = Path("results/report")
FIRST = {"page.html": "page 1", "run.py": "run 1", "gone.txt": "gone", "maps/a.svg": "a", "old/b": "b"}
SECOND = {"page.html": "page 2", "run.py": "run 2", "maps/c.svg": "c", "new/d": "d", "fresh.txt": "fresh"}


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def build(files):
    out = work_folder(FOLDER) / "out"
    shutil.rmtree(out, ignore_errors=True)
    write(out, files)
    outputs = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in files.items()}
    record = {"settings": {}, "code": "", "inputs": {}, "outputs": outputs}
    publish(out, FOLDER, record, [Path("results/page.html")], lambda: None)


def found(folder=FOLDER):
    files = (path for path in folder.rglob("*") if path.is_file() and path != folder / "job.json")
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def test_a_rebuild_leaves_nothing_of_the_earlier_product():
    build(FIRST)
    build(SECOND)
    assert found() == SECOND
    assert not (FOLDER / "old").exists()
    assert {path.name: path.read_text() for path in Path("results").glob("*.html")} == {"page.html": "page 2"}


@pytest.mark.parametrize("lost", [".snakemake", FOLDER / "job.json", FOLDER])
def test_our_files_are_known_when_one_list_of_them_is_lost(lost):
    build(FIRST)
    (shutil.rmtree if Path(lost).is_dir() else os.unlink)(lost)
    build(SECOND)
    assert found() == SECOND
    assert not list(Path("results").glob("*kept*"))


def test_a_first_run_moves_aside_only_the_files_whose_names_it_needs():
    write(FOLDER, {"draft.docx": "1", "run.py": "2", "run.kept-1.py": "3", "maps": "4", "gone.txt/x": "5"})
    write(FOLDER, {"job.json": "[6]", "../page.html": "7"})
    build(FIRST)
    kept = {"draft.docx": "1", "run.kept-2.py": "2", "run.kept-1.py": "3", "maps.kept-1": "4"}
    assert found() == FIRST | kept | {"gone.kept-1.txt/x": "5", "job.kept-1.json": "[6]"}
    assert Path("results/page.kept-1.html").read_text() == "7"


def test_edited_files_are_the_users():
    build(FIRST)
    write(FOLDER, {"run.py": "edited", "gone.txt": "edited too", "old/mine": "mine"})
    build(SECOND)
    assert found() == SECOND | {"run.kept-1.py": "edited", "gone.txt": "edited too", "old/mine": "mine"}


def test_links_are_kept_and_never_followed():
    build(FIRST)
    elsewhere = Path("elsewhere").absolute()
    write(elsewhere, {"run.py": "run 1"})
    for name in ("maps", "old"):
        (FOLDER / name).rename(elsewhere / name)
    (FOLDER / "run.py").unlink()
    for name in ("maps", "old", "run.py", "fresh.txt", "dangling"):
        (FOLDER / name).symlink_to(elsewhere / name)
    before = found(elsewhere)
    build(SECOND)
    assert found(elsewhere) == before
    links = {path.name for path in FOLDER.iterdir() if path.is_symlink()}
    assert links == {"maps.kept-1", "old", "run.kept-1.py", "fresh.kept-1.txt", "dangling"}


def test_a_products_folder_may_be_a_link():
    write(Path("disk"), {"mine": "mine"})
    FOLDER.parent.mkdir()
    FOLDER.symlink_to("../disk")
    build(FIRST)
    build(SECOND)
    assert found(Path("disk")) == SECOND | {"mine": "mine"}


def test_a_kill_between_any_two_steps_loses_nothing_and_is_noticed(monkeypatch):
    class Killed(BaseException):
        pass

    def dying(call, steps, last):
        def step(*arguments, **options):
            if next(steps) == last:
                raise Killed
            return call(*arguments, **options)

        return step

    for last in itertools.count():
        shutil.rmtree("results", ignore_errors=True)
        build(FIRST)
        write(FOLDER, {"run.py": "edited", "maps/mine": "mine"})
        before, steps = found(), itertools.count()
        with monkeypatch.context() as patched:
            for name in ("rename", "replace", "unlink"):
                patched.setattr(os, name, dying(getattr(os, name), steps, last))
            try:
                build(SECOND)
                break
            except Killed:
                assert {"edited", "mine"} <= set(found().values())
                assert found() == before or rebuild_mark(FOLDER).exists()
        build(SECOND)
        assert found() == SECOND | {"run.kept-1.py": "edited", "maps/mine": "mine"}
        assert read_record(FOLDER)["outputs"].keys() == SECOND.keys()
    assert last > len(SECOND)


def test_a_boards_store_drops_only_its_own_old_uploads():
    store, upload = Store(Path("files")), "a" * 64 + ".onnx"
    write(store.folder, {upload: "", f"{upload}.partial": "", "notes.txt": "", "photos/1.jpg": ""})
    for path in store.folder.iterdir():
        os.utime(path, (1, 1))
    store.missing({})
    assert {path.name for path in store.folder.iterdir()} == {"notes.txt", "photos"}
