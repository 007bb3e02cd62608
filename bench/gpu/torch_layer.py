"""Parts of a layer in PyTorch: the experts in each of the ways that it offers, and a projection."""

import statistics
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

import torch
from shapes import Shape
from torch import Tensor

# Rows sorted by expert, weights [expert, column, row], and where each expert's rows end.
Product = Callable[[Tensor, Tensor, Tensor], Tensor]


def looped(rows: Tensor, weights: Tensor, ends: Tensor) -> Tensor:
    parts = rows.tensor_split(ends[:-1].tolist())
    return torch.cat([part @ weights[expert] for expert, part in enumerate(parts) if len(part)])


def grouped(rows: Tensor, weights: Tensor, ends: Tensor) -> Tensor:
    return torch._grouped_mm(rows, weights, offs=ends)


def grouped_fp8(rows: Tensor, weights: Tensor, ends: Tensor) -> Tensor:
    """Unlike Ballast, this rounds the activations to FP8 too."""
    scales = rows.abs().amax(1).float().clamp(min=1e-12) / 448
    weight_scales = scales.new_ones(weights.shape[0], weights.shape[2])
    narrow = (rows / scales[:, None]).to(weights.dtype)
    return torch._scaled_grouped_mm(narrow, weights, scales, weight_scales, offs=ends, out_dtype=rows.dtype)


WAYS: dict[str, tuple[Product, torch.dtype]] = {
    "BF16 loop": (looped, torch.bfloat16),
    "BF16 grouped": (grouped, torch.bfloat16),
    "FP8 grouped": (grouped_fp8, torch.float8_e4m3fn),
}


class Layer:
    def __init__(self, shape: Shape, product: Product, dtype: torch.dtype) -> None:
        def weights(rows: int, columns: int) -> Tensor:
            values = torch.randn(shape.experts, rows, columns, dtype=torch.bfloat16)
            return values.mul_(columns**-0.5).to(dtype).mT

        self.choices = shape.experts_per_token
        self.product = product
        self.router = torch.randn(shape.width, shape.experts)
        self.experts = torch.arange(shape.experts)
        self.gate_and_up = weights(2 * shape.expert_width, shape.width)
        self.down = weights(shape.width, shape.expert_width)

    def __call__(self, tokens: Tensor) -> Tensor:
        logits, chosen = (tokens.float() @ self.router).topk(self.choices)
        experts, order = chosen.flatten().sort()
        ends = torch.searchsorted(experts, self.experts, right=True, out_int32=True)
        gate, up = self.product(tokens[order // self.choices], self.gate_and_up, ends).chunk(2, 1)
        results = self.product(torch.nn.functional.silu(gate) * up, self.down, ends)
        results = torch.empty_like(results).index_copy_(0, order, results).unflatten(0, (-1, self.choices))
        return (logits.softmax(1).to(results.dtype)[:, None] @ results)[:, 0]


def median_seconds(work: Callable[[], object], device: str, *, capture: bool = False) -> float:
    work()
    if capture and device == "cuda":
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            work()
        work = graph.replay
    times: list[float] = []
    while len(times) < 3 or sum(times) < 0.3:
        start = time.perf_counter()
        work()
        torch.get_device_module(device).synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def copy_bandwidth(device: str) -> float:
    """Bytes read and written in a second."""
    source = torch.ones(1 << 28, device=device)
    return 2 * int(source.nbytes) / median_seconds(partial(torch.empty_like(source).copy_, source), device)


def projection_seconds(shape: Shape, token_counts: list[int], device: str) -> list[float]:
    """To queries, keys and values. On a GPU this is one call of cuBLASLt."""
    random = partial(torch.randn, dtype=torch.bfloat16, device=device)
    outputs = (shape.heads + 2 * shape.key_heads) * shape.head_width
    layers = [random(outputs, shape.width) for _ in range(shape.layers)]

    def run(tokens: Tensor) -> None:
        for weights in layers:
            torch.nn.functional.linear(tokens, weights)

    with ExitStack() as stack:
        if device == "cuda":
            prefer = torch.backends.cuda.preferred_blas_library
            stack.callback(prefer, prefer())
            prefer("cublaslt")
        return [
            median_seconds(partial(run, random(count, shape.width)), device, capture=True) / len(layers)
            for count in token_counts
        ]


def best_layer_seconds(shape: Shape, token_counts: list[int], device: str) -> dict[int, tuple[float, str]]:
    """For each count of tokens, the time of the fastest way and its name."""
    torch.set_default_device(device)

    def run(layers: list[Layer], tokens: Tensor) -> None:
        for layer in layers:
            layer(tokens)

    best = dict.fromkeys(token_counts, (float("inf"), "none ran"))
    for name, (product, dtype) in WAYS.items():
        layers = [Layer(shape, product, dtype) for _ in range(shape.expert_layers)]
        try:
            for count in token_counts:
                work = partial(run, layers, torch.randn(count, shape.width, dtype=torch.bfloat16))
                # The loop reads the routes on the host, which a graph cannot.
                seconds = median_seconds(work, device, capture=product is not looped) / len(layers)
                best[count] = min(best[count], (seconds, name))
        except RuntimeError as error:
            print(f"PyTorch cannot run {name} here: {str(error)[:200]}", file=sys.stderr)
        layers.clear()
    return best
