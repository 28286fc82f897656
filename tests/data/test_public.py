import gzip
import hashlib
import io
import pickle
import struct
import tarfile
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from offramp.config.dataset import Source
from offramp.data.arrays import public
from offramp.data.sources import opened
from offramp.errors import OfframpError

RNG = np.random.default_rng(0)


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Serve files in place of a public data set's, and return the mirror's address."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01]).start()

    def publish(name, files):
        assert list(files) == list(public.PUBLIC_SETS[name].checksums)
        for file, data in files.items():
            (tmp_path / file).write_bytes(data)
        checksums = {file: hashlib.sha256(data).hexdigest() for file, data in files.items()}
        monkeypatch.setitem(public.PUBLIC_SETS, name, replace(public.PUBLIC_SETS[name], checksums=checksums))
        return f"http://127.0.0.1:{server.server_port}"

    yield publish
    server.shutdown()
    server.server_close()


def idx_set():
    shapes = {"x_train": (6, 28, 28), "y_train": (6,), "x_test": (4, 28, 28), "y_test": (4,)}
    arrays = {key: RNG.integers(0, 10, shape, np.uint8) for key, shape in shapes.items()}
    packed = {
        key: struct.pack(f">HBB{a.ndim}I", 0, 8, a.ndim, *a.shape) + a.tobytes() for key, a in arrays.items()
    }
    return arrays, {public.IDX_FILES[key]: gzip.compress(data) for key, data in packed.items()}


def read(name, mirror, room):
    with opened(Source(name=name, mirror=mirror), room) as found:
        return found


@pytest.mark.parametrize(("name", "first"), [("mnist", "0"), ("fashion_mnist", "T-shirt/top")])
def test_idx_files_are_downloaded_once(name, first, serve, tmp_path):
    arrays, files = idx_set()
    mirror = serve(name, files)
    read(name, mirror, tmp_path)
    for file in files:
        (tmp_path / file).unlink()
    cached = read(name, mirror, tmp_path)
    assert np.array_equal([cached.image(row)[..., 0] for row in cached.splits["test"]], arrays["x_test"])
    assert np.array_equal(cached.labels[cached.splits["train"]], arrays["y_train"])
    assert cached.classes[0] == first


def test_a_damaged_download_is_refused_and_not_kept(serve, tmp_path):
    _, files = idx_set()
    mirror = serve("mnist", files)
    (tmp_path / public.IDX_FILES["x_train"]).write_bytes(b"a captive portal's page")
    with pytest.raises(OfframpError, match="does not match"):
        read("mnist", mirror, tmp_path)
    assert not list((tmp_path / "cache").rglob("*.gz"))


def test_a_folder_of_idx_files_may_be_unzipped_and_named_with_dots(tmp_path):
    arrays, files = idx_set()
    for name, data in files.items():
        (tmp_path / name.removesuffix(".gz").replace("-idx", ".idx")).write_bytes(gzip.decompress(data))
    with opened(Source(path=tmp_path), tmp_path) as found:
        assert np.array_equal(found.image(1)[..., 0], arrays["x_train"][1])
    (tmp_path / "t10k-images.idx3-ubyte").write_bytes(gzip.decompress(files[public.IDX_FILES["x_test"]])[:-1])
    with pytest.raises(OfframpError, match="cut short"), opened(Source(path=tmp_path), tmp_path):
        pass


PLANES = [10] * 1024 + [20] * 1024 + [30] * 1023 + [99]


def tarred(members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for member, data in members.items():
            info = tarfile.TarInfo(f"cifar/{member}")
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return packed.getvalue()


def assert_cifar(found):
    assert [len(found.splits[split]) for split in ("train", "test")] == [3, 1]
    assert found.image(3)[31, 30:].tolist() == [[10, 20, 30], [10, 20, 99]]
    assert found.classes[found.labels[3]] == "dog"


@pytest.mark.parametrize(
    ("name", "labels", "members"),
    [
        ("cifar10", [1], ["data_batch_1.bin", "test_batch.bin", "batches.meta.txt"]),
        ("cifar100", [0, 1], ["train.bin", "test.bin", "fine_label_names.txt"]),
    ],
)
def test_cifar_records_become_rgb_images_with_fine_labels(name, labels, members, serve, tmp_path):
    record = bytes(labels + PLANES)
    packed = tarred(
        dict(zip(members, [record * 3, record, b"\xef\xbb\xbftabby cat\r\ndog \r\n\r\n"], strict=True))
    )
    assert_cifar(read(name, serve(name, {f"cifar-{name[5:]}-binary.tar.gz": packed}), tmp_path))


@pytest.mark.parametrize(
    ("prefix", "members"),
    [("", ["data_batch_1", "test_batch", "batches.meta"]), ("fine_", ["train", "test", "meta"])],
)
def test_cifars_pickles_are_read_and_can_run_nothing(prefix, members, tmp_path):
    contents = [{"data": np.uint8([PLANES] * n), f"{prefix}labels": [1] * n} for n in (3, 1)]
    contents.append({f"{prefix}label_names": ["cat", "dog"]})
    files = {name: pickle.dumps(content, 4) for name, content in zip(members, contents, strict=True)}
    source = Source(path=tmp_path / "cifar-python.tar.gz")
    source.path.write_bytes(tarred(files))
    with opened(source, tmp_path) as found:
        assert_cifar(found)
    source.path.write_bytes(tarred(files | {members[0]: pickle.dumps(print)}))
    with pytest.raises(OfframpError, match=r"it would run builtins\.print"), opened(source, tmp_path):
        pass
