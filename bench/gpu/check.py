"""Tests and times the CUDA back end. Runs inside the bundle, with a Python that has PyTorch."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from shapes import SHAPES, Shape

HERE = Path(__file__).resolve().parent
SMALL_CASES = "DeviceSampling.*:*ScoresAPrompt*"


def run(*command: object, seconds: int) -> str:
    # Only for our programs: PyTorch keeps the host's libraries.
    libraries = os.pathsep.join(filter(None, [str(HERE / "lib"), os.environ.get("LD_LIBRARY_PATH")]))
    environment = os.environ | {"LD_LIBRARY_PATH": libraries}
    words = list(map(str, command))
    return subprocess.check_output(words, text=True, timeout=seconds, env=environment)


@contextmanager
def config_file(shape: Shape, **changes: object) -> Iterator[str]:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(shape.config() | changes, file)
        file.flush()
        yield file.name


def test(*under: str, only: str = "*", seconds: int) -> None:
    output = run(*under, HERE / "gpu_test", f"--gtest_filter={only}", seconds=seconds)
    if "needs a GPU" in output:
        raise RuntimeError(output[output.index("needs a GPU") :].splitlines()[0])
    print(output[output.rindex("[==========]") :], end="")


def time_part(part: str, shape: Shape, device: str, token_counts: list[int]) -> list[float]:
    with config_file(shape) as config:
        output = run(HERE / "layer_part", part, device, config, *token_counts, seconds=45)
    return [float(line.split()[1]) for line in output.splitlines()]


def time_projection(shape: Shape, device: str, token_counts: list[int]) -> None:
    import torch_layer  # The tests need no PyTorch.

    ours = time_part("projection", shape, device, token_counts)
    theirs = torch_layer.projection_seconds(shape, token_counts, device)
    print(f"tokens  Ballast us {'cuBLASLt' if device == 'cuda' else 'PyTorch':>8} us  ratio")
    for count, own, other in zip(token_counts, ours, theirs, strict=True):
        print(f"{count:6} {own * 1e6:11.1f} {other * 1e6:11.1f} {other / own:6.2f}")


def time_experts(shape: Shape, device: str, token_counts: list[int]) -> None:
    import torch_layer

    timings = time_part("experts", shape, device, token_counts)
    bandwidth = torch_layer.copy_bandwidth(device)
    theirs = torch_layer.best_layer_seconds(shape, token_counts, device)
    print(f"copy bandwidth {bandwidth / 1e9:.0f} GB/s, reads and writes together")
    print("tokens  Ballast us  PyTorch us  ratio  of bandwidth  TFLOP/s  PyTorch's way")
    expert_bytes = 3 * shape.width * shape.expert_width
    for count, ours in zip(token_counts, timings, strict=True):
        seconds, way = theirs[count]
        expected_experts = shape.experts * (1 - (1 - shape.experts_per_token / shape.experts) ** count)
        share = expected_experts * expert_bytes / ours / bandwidth
        teraflops = 2 * count * shape.experts_per_token * expert_bytes / ours / 1e12
        print(
            f"{count:6} {ours * 1e6:11.1f} {seconds * 1e6:11.1f} {seconds / ours:6.2f}"
            f" {share:13.0%} {teraflops:8.2f}  {way}"
        )


def time_model(shape: Shape, device: str, sequences: int) -> None:
    flags = f"--device {device} --quantization block_wise_fp8 --sequences {sequences}"
    with config_file(shape, vocab_size=151936) as config:
        print(run(HERE / "ballast", "bench", config, *flags.split(), seconds=60), end="")


def passes(name: str, stage: Callable[[], None]) -> bool:
    print(f"\n== {name}", flush=True)
    start = time.monotonic()
    try:
        stage()
    except (subprocess.SubprocessError, OSError, RuntimeError, ImportError) as error:
        output = getattr(error, "output", None) or ""
        print(os.fsdecode(output)[-4000:], f"FAILED: {error}", sep="\n", flush=True)
        return False
    print(f"({time.monotonic() - start:.0f} s)", flush=True)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="cpu: the benchmarks alone")
    parser.add_argument("--tokens", type=int, nargs="+", default=[1, 8, 64, 256, 4096])
    parser.add_argument("--layers", type=int, default=48, help="of the whole model")
    arguments = parser.parse_args()

    stages: dict[str, Callable[[], None]] = {}
    if arguments.device == "cuda":
        stages["whole models and rebalancing"] = partial(test, only="*WholeModel*", seconds=30)
        stages["conformance"] = partial(test, only="-*WholeModel*", seconds=130)
        for tool in ("memcheck", "racecheck"):
            sanitizer = ("compute-sanitizer", f"--tool={tool}", "--error-exitcode=1")
            stages[tool] = partial(test, *sanitizer, only=SMALL_CASES, seconds=45)

    whole = replace(SHAPES["qwen3-30b"], expert_layers=arguments.layers)
    for sequences in (1, 32):
        stages[f"Qwen3-30B-A3B in FP8, {sequences} at once"] = partial(
            time_model, whole, arguments.device, sequences
        )
    # Last, since PyTorch keeps the memory that it takes.
    few_experts = replace(whole, experts=whole.experts_per_token, expert_layers=arguments.layers + 1)
    few_layers = replace(whole, expert_layers=min(arguments.layers, 4))
    stages["its projection to queries, keys and values, in BF16"] = partial(
        time_projection, few_experts, arguments.device, arguments.tokens
    )
    stages["one of its MoE layers"] = partial(time_experts, few_layers, arguments.device, arguments.tokens)
    failed = [name for name, stage in stages.items() if not passes(name, stage)]
    sys.exit(f"\nfailed: {'; '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
