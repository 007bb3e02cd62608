"""The first code that the embedded interpreter runs."""

import importlib.abc
import importlib.machinery
import signal
import sys
from collections.abc import Sequence
from types import ModuleType

PACKAGE = "ballast_text"


class EmbeddedPackage(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, sources: dict[str, str]) -> None:
        self.sources = {
            f"{PACKAGE}.{stem}".removesuffix(".__init__"): source for stem, source in sources.items()
        }

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name not in self.sources:
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=name == PACKAGE)

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(self.sources[module.__name__], f"<{module.__name__}>", "exec"), module.__dict__)


def start(sources: dict[str, str]) -> None:
    # The first import of `signal` claims SIGINT, unless the program has a handler already.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.meta_path.insert(0, EmbeddedPackage(sources))
