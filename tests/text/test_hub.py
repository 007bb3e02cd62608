"""Downloads from a stand-in for the Hugging Face hub."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

COMMIT = "c" * 40
SHARDS = ["model-1.safetensors", "model-2.safetensors"]
NEEDED = {
    "config.json": "{}",
    "tokenizer.json": "{ }",
    "chat_template.jinja": "template",
    "model.safetensors.index.json": json.dumps({"weight_map": dict(zip("ab", SHARDS, strict=True))}),
} | {name: name for name in SHARDS}
SPARE = ["consolidated.safetensors", "pytorch_model.bin", "onnx/model.onnx", "onnx/config.json"]
FILES = NEEDED | {name: name for name in SPARE}
RESOLVE = """
import sys
from ballast_text.hub import resolve
try:
    print(resolve(sys.argv[1], with_weights=len(sys.argv) == 2))
except ValueError as error:
    sys.exit(str(error))
"""


def digest(text):
    return hashlib.sha1(text.encode()).hexdigest()


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        path = self.path.partition("?")[0]
        if "/owner/model" not in path:
            status, body = 404, "{}"
        elif "/resolve/" in path:
            status, body = 200, FILES[path.split("/", 5)[5]]
        elif "/tree/" in path:
            tree = [{"type": "file", "path": p, "size": len(t), "oid": digest(t)} for p, t in FILES.items()]
            status, body = 200, json.dumps(tree)
        else:
            listing = [{"rfilename": name} for name in FILES]
            status, body = 200, json.dumps({"id": "owner/model", "sha": COMMIT, "siblings": listing})
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", digest(body))
        self.send_header("X-Repo-Commit", COMMIT)
        if status == 404:
            self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD().encode())


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def resolve(hub, tmp_path):
    environment = {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HOME": str(tmp_path),
        "PYTHONPATH": str(Path(__file__).parents[2] / "src" / "text"),
    }
    return lambda *arguments: subprocess.run(
        [sys.executable, "-c", RESOLVE, *arguments],
        env=environment,
        capture_output=True,
        text=True,
        timeout=100,
    )


def unplug(hub):
    hub.shutdown()
    hub.server_close()


def test_downloads_what_is_needed_and_then_works_offline(hub, resolve):
    first = resolve("owner/model")
    assert first.returncode == 0, first.stderr
    folder = Path(first.stdout.strip())
    assert {name: (folder / name).read_text() for name in os.listdir(folder)} == NEEDED

    (folder / SHARDS[1]).unlink()
    assert resolve("owner/model").stdout == first.stdout
    assert (folder / SHARDS[1]).exists()

    unplug(hub)
    assert resolve("owner/model").stdout == first.stdout


def test_a_look_at_a_model_leaves_its_weights_on_the_hub(resolve):
    config = Path(resolve("owner/model", "without weights").stdout.strip())
    assert config.read_text() == NEEDED["config.json"]
    assert not list(config.parent.glob("*.safetensors"))


def test_an_unknown_id_may_be_a_mistyped_folder(resolve):
    assert (
        "'models/typo' is not a folder, and Hugging Face has no such model" in resolve("models/typo").stderr
    )


def test_without_a_network_it_points_to_a_folder(hub, resolve):
    unplug(hub)
    [line] = resolve("owner/model").stderr.splitlines()
    assert "could not be downloaded" in line and "--model FOLDER" in line
