"""Runs `ballast serve` for a benchmark."""

import contextlib
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.request import urlopen

BALLAST = Path(__file__).parents[1] / "build" / "ballast"


@dataclass(frozen=True)
class ServerProcess:
    url: str
    pid: int

    def call(self, route: str, body: dict[str, object] | None = None) -> Any:
        with urlopen(self.url + route, None if body is None else json.dumps(body).encode()) as response:
            return json.load(response)


@contextlib.contextmanager
def served(model: object, *flags: object) -> Iterator[ServerProcess]:
    command = [str(word) for word in (BALLAST, "serve", model, "--port", 0, *flags)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        log = ""
        try:
            for line in process.stderr or ():
                log += line
                if ready := re.search(r"ready after .* at (\S+)", line):
                    yield ServerProcess(ready[1], process.pid)
                    return
        finally:
            process.terminate()
    sys.exit(log)
