"""`ballast chat`, against a scripted server and against a real model."""

import json
import pty
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from fixtures import checkpoint
from serving import ballast, serving


class Parrot(BaseHTTPRequestHandler):
    """Streams the last message back in capitals, a character an event."""

    def reply(self, status, text):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self):
        if self.headers["Authorization"] == "Bearer key":
            self.reply(200, json.dumps({"data": [{"id": "parrot"}]}))
        else:
            self.reply(401, json.dumps({"error": {"message": "wrong key"}}))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        said = request["messages"][-1]["content"]
        events = [json.dumps({"choices": [{"delta": {"content": letter}}]}) for letter in said.upper()]
        endings = {"fail": [json.dumps({"error": {"message": "it broke"}}), "[DONE]"], "vanish": []}
        self.reply(200, "".join(f"data: {event}\n\n" for event in events + endings.get(said, ["[DONE]"])))


@pytest.fixture
def parrot():
    with HTTPServer(("127.0.0.1", 0), Parrot) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def talk(parrot, *flags, key="key", **options):
    url = f"http://127.0.0.1:{parrot.server_port}/v1/"
    return ballast("chat", "--url", url, "--api-key", key, *flags, **options)


def histories(parrot):
    return [[f"{m['role']}: {m['content']}" for m in request["messages"]] for request in parrot.requests]


def test_keeps_history_until_it_is_cleared(parrot):
    result = talk(parrot, "--system-prompt", "s", input="\ufeffé\r\n\nb\n/clear\nc\n/exit\nunsaid\n")
    assert (result.returncode, result.stdout) == (0, "É\nB\nC\n")
    assert histories(parrot) == [
        ["system: s", "user: é"],
        ["system: s", "user: é", "assistant: É", "user: b"],
        ["system: s", "user: c"],
    ]


def test_a_reply_cannot_command_the_terminal(parrot):
    assert talk(parrot, input="a\x1b[2j\tb").stdout == "A\\x1b[2J\tB\n"


@pytest.mark.parametrize(
    ("key", "line", "complaint"),
    [("other", "a", "wrong key"), ("key", "fail", "it broke"), ("key", "vanish", "cut short")],
)
def test_a_failure_ends_a_piped_conversation(parrot, key, line, complaint):
    result = talk(parrot, key=key, input=line)
    assert result.returncode != 0 and complaint in result.stderr


def test_on_a_terminal_a_failed_turn_is_forgotten(parrot):
    keyboard, terminal = pty.openpty()
    with open(keyboard, "wb", buffering=0) as keys, open(terminal, "rb") as stdin:
        keys.write(b"fail\na\n/exit\n")
        result = talk(parrot, stdin=stdin)
    assert result.returncode == 0 and "it broke" in result.stderr
    assert histories(parrot) == [["user: fail"], ["user: a"]]


def test_says_when_no_server_is_there():
    with socket.socket() as closed:  # bound, so that no other process can take the port
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert f"no answer from {url}" in ballast("chat", "--url", f"{url}/v1/", input="a").stderr


def test_a_model_of_its_own_answers_as_a_server_does():
    model = checkpoint("llama")
    flags = ["chat", "--temperature", 0, "--max-tokens", 8]
    with serving(model) as server:
        remote = ballast(*flags, "--url", server.url, input="hello\nwhat\n")
    local = ballast(*flags, "--model", model, input="hello\nwhat\n")
    assert (remote.returncode, local.returncode) == (0, 0)
    assert local.stdout == remote.stdout and local.stdout.strip()
