import gzip
import hashlib
import io
import struct
import tarfile
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from offramp.data import public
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


@pytest.mark.parametrize("name", ["mnist", "fashion_mnist"])
def test_idx_files_are_downloaded_once(name, serve, tmp_path):
    arrays, files = idx_set()
    mirror = serve(name, files)
    public.read_public(name, mirror)
    for file in files:
        (tmp_path / file).unlink()
    cached = public.read_public(name, mirror)
    assert all(np.array_equal(cached[key], array) for key, array in arrays.items())


def test_a_damaged_download_is_refused_and_not_kept(serve, tmp_path):
    _, files = idx_set()
    mirror = serve("mnist", files)
    (tmp_path / public.IDX_FILES["x_train"]).write_bytes(b"a captive portal's page")
    with pytest.raises(OfframpError, match="does not match"):
        public.read_public("mnist", mirror)
    assert not list((tmp_path / "cache").rglob("*.gz"))


@pytest.mark.parametrize(
    ("name", "labels", "members"),
    [
        ("cifar10", [1], ["data_batch_1.bin", "test_batch.bin", "batches.meta.txt"]),
        ("cifar100", [0, 1], ["train.bin", "test.bin", "fine_label_names.txt"]),
    ],
)
def test_cifar_records_become_rgb_images_with_fine_labels(name, labels, members, serve):
    record = bytes(labels + [10] * 1024 + [20] * 1024 + [30] * 1023 + [99])
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for member, data in zip(members, [record * 3, record, b"cat\ndog\n\n"], strict=True):
            info = tarfile.TarInfo(f"cifar/{member}")
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    arrays = public.read_public(name, serve(name, {f"cifar-{name[5:]}-binary.tar.gz": packed.getvalue()}))
    assert arrays["x_train"].shape == (3, 32, 32, 3)
    assert arrays["x_test"][0, 31, 30:].tolist() == [[10, 20, 30], [10, 20, 99]]
    assert arrays["classes"][arrays["y_test"]].tolist() == ["dog"]
