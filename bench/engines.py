"""Runs Ballast's benchmark and ik_llama.cpp's, and reads their rates."""

import json
import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

QUANTIZATIONS = {"BF16": "none", "FP8": "block_wise_fp8", "w8a8": "w8a8", "w4a8": "w4a8"}


@dataclass(frozen=True)
class Work:
    """Prefill is timed if nothing is generated, and otherwise only decode."""

    title: str
    prompt: int = 0
    generate: int = 0
    sequences: int = 1

    @property
    def has_context(self) -> bool:
        """Such work needs a long prefill that is not timed, so it runs only once in a round."""
        return self.prompt > 0 and self.generate > 0


@dataclass(frozen=True)
class Measurement:
    tokens_per_second: float
    share_of_limit: float  # the least time that arithmetic and memory allow, over the time taken
    read_gigabytes_per_second: float


def run(*command: object) -> subprocess.CompletedProcess[str]:
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, capture_output=True, text=True, errors="replace")
    except OSError as error:
        sys.exit(f"cannot run {words[0]}: {error.strerror}")
    if done.returncode != 0:
        sys.exit(f"{done.stderr[-2000:]}\n{' '.join(words)} failed with status {done.returncode}")
    return done


def listed(numbers: Sequence[int]) -> str:
    return ",".join(map(str, sorted(set(numbers))))


@dataclass(frozen=True)
class Ballast:
    program: Path
    threads: int
    repetitions: int
    instruction_set: str | None

    def measure(self, model: Path, weights: str, work: Work) -> Measurement:
        flags = {
            "device": "cpu",
            "threads": self.threads,
            "instruction-set": self.instruction_set,
            "quantization": QUANTIZATIONS[weights],
            "prompt": max(1, work.prompt),
            "generate": work.generate,
            "sequences": work.sequences,
            "repetitions": 1 if work.has_context else self.repetitions,
        }
        options = [f"--{name}={value}" for name, value in flags.items() if value is not None]
        result = json.loads(run(self.program, "bench", model, "--json", *options).stdout)
        phase, limit = ("decode", "limit") if work.generate else ("prefill", "peak")
        return Measurement(
            result[f"{phase}_tokens_per_second"],
            result[f"{phase}_share_of_{limit}"],
            result["read_gigabytes_per_second"],
        )


@dataclass(frozen=True)
class Peer:
    folder: Path
    threads: int
    repetitions: int
    kv_type: str

    def quantize(self, source: Path, target: Path, weights: str) -> None:
        # Without --pure, a Q4_0 file has a wider and slower output head.
        pure = ["--pure"] if weights == "Q4_0" else []
        run(self.folder / "llama-quantize", *pure, source, target, weights, self.threads)

    def measure(self, gguf: Path, works: Sequence[Work]) -> dict[Work, float]:
        """Tokens a second, from one process. Either all of the works have a context, or none has."""
        measure = self._with_context if works[0].has_context else self._without_context
        rates = measure(gguf, works)
        return {work: rates[work.prompt, work.generate, work.sequences] for work in works}

    def _run(self, program: str, gguf: Path, flags: str) -> subprocess.CompletedProcess[str]:
        common = f"-t {self.threads} -ub 1024 -ctk {self.kv_type} -ctv {self.kv_type}"
        return run(self.folder / program, "-m", gguf, *f"{common} {flags}".split())

    def _without_context(self, gguf: Path, works: Sequence[Work]) -> dict[tuple[int, ...], float]:
        output = self._run(
            "llama-bench",
            gguf,
            f"-fa 1 -fmoe 1 -rtr 1 -muge 1 -mqkv 1 -o json -r {self.repetitions} "
            f"-p {listed([work.prompt for work in works])} -n {listed([work.generate for work in works])}",
        ).stdout
        return {
            (test["n_prompt"], test["n_gen"], 1): statistics.median(test["samples_ts"])
            for test in json.loads(output[output.index("[\n") :])
        }

    def _with_context(self, gguf: Path, works: Sequence[Work]) -> dict[tuple[int, ...], float]:
        # The program tries every combination of the lists, but skips those that exceed the cache.
        cache = max(work.sequences * (work.prompt + work.generate) for work in works)
        output = self._run(
            "llama-batched-bench",
            gguf,
            f"-fa on -rtr -muge -mqkv -c {cache} -npp {listed([work.prompt for work in works])} "
            f"-ntg {listed([work.generate for work in works])} "
            f"-npl {listed([work.sequences for work in works])}",
        ).stderr
        table = [line.replace("|", " ").split() for line in output.splitlines() if line.startswith("|")]
        rate_column = 7
        return {tuple(map(int, row[:3])): float(row[rate_column]) for row in table if row[0].isdigit()}
