import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import onnx
import pytest

from offramp.graphs.inference import Runner
from offramp.hub import place_of
from support.projects import configure, offramp


@pytest.fixture
def hub(net, tmp_path):
    """A repository whose model keeps its weights in a second file, served as the Hub serves them."""
    (tmp_path / "served").mkdir()
    onnx.save(
        onnx.load(net.root / "net.onnx"),
        tmp_path / "served/net.onnx",
        save_as_external_data=True,
        location="net.data",
    )
    files = {
        f"/owner/net/resolve/refs%2Fpr%2F1/onnx/{file.name}": file.read_bytes()
        for file in (tmp_path / "served").iterdir()
    }

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            data = files.get(self.path, b"")
            self.send_response(200 if data else 404)
            for header in {
                "ETag": hashlib.sha256(data).hexdigest(),
                "X-Repo-Commit": "0" * 40,
                "Content-Length": len(data),
            }.items():
                self.send_header(*header)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(files.get(self.path, b""))

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    address = f"http://127.0.0.1:{server.server_port}"
    online = {
        "HF_ENDPOINT": address,
        "HF_HUB_OFFLINE": "0",
        "HF_HUB_ETAG_TIMEOUT": "10",
        "no_proxy": "127.0.0.1",
    }
    yield files, online | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    server.shutdown()
    server.server_close()


def test_a_model_on_the_hub_is_downloaded_once_with_its_weights(net, hub, tmp_path):
    files, env = hub

    def run(file):
        configure(
            tmp_path, {"datasets": {"set": str(net.root / "data.npz")}, "models": {"net": {"file": file}}}
        )
        return offramp(tmp_path, "run", "results/models/net/onnx/job.json", env=env, check=False)

    assert run("hf://owner/net@refs/pr/1/onnx/net.onnx").returncode == 0
    ours, plain = (
        Runner(onnx.load(folder / "model.onnx"))(net.prepared.test.images[:4])[0]
        for folder in (tmp_path / "results/models/net/onnx", net.model)
    )
    assert ours == pytest.approx(plain)
    files.clear()
    assert "Nothing to be done" in run("hf://owner/net@refs/pr/1/onnx/net.onnx").stderr
    assert "Cannot download hf://owner/net@main/other.onnx" in run("hf://owner/net/other.onnx").stderr


@pytest.mark.parametrize(
    ("address", "place"),
    [
        ("owner/net/a/b.onnx", "main/a/b.onnx"),
        ("owner/net@v1.2/b.onnx", "v1.2/b.onnx"),
        ("models/owner/net@refs/convert/onnx/a/b.onnx", "refs%2Fconvert%2Fonnx/a/b.onnx"),
        ("owner/net@feature%2Fsmall/b@2.onnx", "feature%2Fsmall/b@2.onnx"),
    ],
)
def test_each_revision_has_a_folder_of_its_own(address, place):
    assert str(place_of(f"hf://{address}")).endswith(f"/hub/owner/net/{place}")


@pytest.mark.parametrize(
    "address", ["owner/net", "owner/net@refs/pr/1", "owner/net@%2E%2E/b.onnx", "datasets/owner/set/b.onnx"]
)
def test_an_address_that_names_no_models_file_is_refused(address):
    with pytest.raises(ValueError, match="write hf://OWNER"):
        place_of(f"hf://{address}")
