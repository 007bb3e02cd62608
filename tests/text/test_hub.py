"""Downloads from a stand-in for the Hugging Face hub."""

import contextlib
import hashlib
import json
import os
import pty
import resource
import socket
import subprocess
import sys
import termios
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from huggingface_hub.utils import WeakFileLock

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
        elif "/resolve/" in path and self.server.is_gated:
            status, body = 403, "{}"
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
        if path.endswith(".safetensors") and self.server.shard_bytes:
            self.send_header("X-Linked-Size", str(self.server.shard_bytes))
        if status != 200:
            self.send_header("X-Error-Code", {403: "GatedRepo", 404: "RepoNotFound"}[status])
        self.end_headers()
        return body

    def do_GET(self):
        self.server.fetched.append(self.path)
        self.wfile.write(self.do_HEAD().encode())


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.fetched, server.shard_bytes, server.is_gated = [], None, False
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

    def run(*arguments, env=None, stderr=subprocess.PIPE, **options):
        return subprocess.run(
            [sys.executable, "-B", "-c", RESOLVE, *arguments],
            env=environment | (env or {}),
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            timeout=100,
            **options,
        )

    return run


@pytest.fixture
def offline():
    """A port that refuses connections. It stays bound, so that no other process can take it."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}


def on_a_terminal(resolve, *arguments, **options):
    """What the user sees of stderr."""
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    shown = b""
    with open(screen, "rb", buffering=0) as output:
        with open(terminal, "wb") as stderr:
            resolve(*arguments, stderr=stderr, **options)
        with contextlib.suppress(OSError):  # how a terminal's output ends
            while piece := output.read(4096):
                shown += piece
    return shown.decode()


def test_downloads_what_is_needed_and_then_works_offline(resolve, offline):
    first = resolve("owner/model")
    assert (first.returncode, first.stderr) == (0, "")
    folder = Path(first.stdout.strip())
    assert {name: (folder / name).read_text() for name in os.listdir(folder)} == NEEDED

    (folder / SHARDS[1]).unlink()
    assert resolve("owner/model").stdout == first.stdout
    assert (folder / SHARDS[1]).exists()

    assert resolve("owner/model", env=offline).stdout == first.stdout


def test_what_a_killed_download_left_is_removed_and_a_live_one_is_not(resolve, tmp_path):
    resolve("owner/model", "without weights")
    blobs, locks = (
        tmp_path / "hub" / part for part in ["models--owner--model/blobs", ".locks/models--owner--model"]
    )
    for blob in ["dead", "live"]:
        (blobs / f"{blob}.0123abcd.incomplete").write_text("part")
    with WeakFileLock(locks / "live.lock"):
        assert resolve("owner/model").returncode == 0
    assert [path.name for path in blobs.glob("*.incomplete")] == ["live.0123abcd.incomplete"]


def test_a_look_at_a_model_leaves_its_weights_on_the_hub(resolve):
    config = Path(resolve("owner/model", "without weights").stdout.strip())
    assert config.read_text() == NEEDED["config.json"]
    assert not list(config.parent.glob("*.safetensors"))


def test_an_unknown_id_may_be_a_mistyped_folder(resolve):
    assert (
        "'models/typo' is not a folder, and Hugging Face has no such model" in resolve("models/typo").stderr
    )


def test_without_a_network_it_points_to_a_folder(resolve, offline):
    [line] = resolve("owner/model", env=offline).stderr.splitlines()
    assert "could not be downloaded" in line and "--model FOLDER" in line


def test_a_gated_model_asks_for_a_token(hub, resolve):
    hub.is_gated = True
    [line] = resolve("owner/model").stderr.splitlines()
    assert "is gated" in line


def test_a_terminal_shows_progress(resolve):
    assert "100%" in on_a_terminal(resolve, "owner/model")


def test_weights_that_would_not_fit_are_not_begun(hub, resolve, tmp_path):
    hub.shard_bytes = 10**18
    [line] = on_a_terminal(resolve, "owner/model").splitlines()
    assert f"into {tmp_path}/hub: 2.00EB are needed" in line and "HF_HOME" in line
    assert not any(path.endswith(".safetensors") for path in hub.fetched)


def test_a_cache_that_cannot_be_written_is_named(hub, resolve, tmp_path):
    (tmp_path / "hub").touch()  # Permissions would not stop root.
    [line] = on_a_terminal(resolve, "owner/model").splitlines()
    assert f"into {tmp_path}/hub: Not a directory" in line
    assert not any("/resolve/" in path for path in hub.fetched)


def test_a_write_that_fails_midway_is_one_line(resolve):
    resolve("owner/model", "without weights")
    cut_short = resolve("owner/model", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8, 8)))
    [line] = cut_short.stderr.splitlines()
    assert "cannot download 'owner/model' into" in line and "File too large" in line
