"""A request's tokens and logprobs depend on the request alone."""

import functools
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from fixtures import checkpoint
from serving import serving

PLAIN = ["--threads", "1", "--no-enable-prefix-caching", "--num-speculative-tokens", "0"]
MODELS = [
    ("qwen3_moe_fp8", "none"),
    ("ernie4_5_moe_paddle_fp8", "none"),
    ("deepseek_v3", "none"),
    ("granitemoe", "block_wise_fp8"),
    ("qwen2_moe", "w8a8"),
    ("deepseek_v3_fp8", "w4a8"),
]
DEPLOYMENTS = [
    "--threads 3",
    "--data-parallel-size 2",
    '--data-parallel-size 3 --eplb-config {"redundant_experts_num":5} --max-num-batched-tokens 16',
    "--data-parallel-size 17",
    "--max-model-len 384 --num-gpu-blocks-override 7 --max-step-ms 0.1",
]


def make_requests():
    """Prompts that share prefixes and repeat themselves, so that the cache and the guesses come into play."""
    chance = random.Random(0)
    text = [chance.randrange(200) for _ in range(90)] * 4
    return [
        {"prompt": text[:length], "count": 48}
        | ({"temperature": 0.8, "top_p": 0.9, "seed": i} if i % 2 else {})
        for i, length in enumerate([1, 7, 64, 100, 300])
    ]


REQUESTS = make_requests()


@functools.cache
def one_at_a_time(name, quantization):
    with serving(checkpoint(name), "--quantization", quantization, *PLAIN) as server:
        return [server.generate(**request) for request in REQUESTS]


@pytest.mark.parametrize("flags", DEPLOYMENTS)
@pytest.mark.parametrize(("name", "quantization"), MODELS)
def test_any_batch_threads_and_ranks(name, quantization, flags):
    with serving(checkpoint(name), "--quantization", quantization, *flags.split()) as server:
        assert server.generate_together(REQUESTS * 2) == one_at_a_time(name, quantization) * 2


@pytest.mark.parametrize(("name", "quantization"), MODELS)
def test_a_prompt_gives_what_decoding_gave(name, quantization):
    decoded = one_at_a_time(name, quantization)[-1]
    prompt = REQUESTS[-1]["prompt"] + [token for token, _ in decoded[:-1]]
    with serving(checkpoint(name), "--quantization", quantization) as server:
        assert server.generate(prompt, 1) == server.generate(prompt, 1) == decoded[-1:]


def test_a_dense_model_on_several_ranks():
    with serving(checkpoint("llama"), "--data-parallel-size", 3) as server:
        assert server.generate_together(REQUESTS) == one_at_a_time("llama", "none")


def test_the_reference_back_end_on_several_ranks():
    results = []
    for ranks in (1, 3):
        with serving(checkpoint("olmoe"), "--device", "reference", "--data-parallel-size", ranks) as server:
            results.append(server.generate_together(REQUESTS))
    assert results[0] == results[1]


def reshuffled(placement, chance):
    layers = {}
    for layer, ranks in placement["layers"].items():
        count = 1 + max(map(max, ranks))
        renamed = chance.sample(range(count), count)
        layers[layer] = [sorted(renamed[expert] for expert in rank) for rank in ranks]
    return placement | {"layers": layers}


@pytest.mark.parametrize(("name", "quantization"), MODELS)
def test_experts_reshuffled_under_load(name, quantization):
    chance = random.Random(0)
    flags = ["--quantization", quantization, "--data-parallel-size", 3]
    flags += ["--eplb-config", '{"redundant_experts_num": 2}']
    with serving(checkpoint(name), *flags) as server, ThreadPoolExecutor(1) as pool:
        moved = 0
        while moved < 100:
            load = pool.submit(server.generate_together, REQUESTS)
            while not load.done():
                target = reshuffled(server.call("/eplb")["placement"], chance)
                moved += server.call("/eplb/rebalance", {"placement": target})["moved"]
                assert server.call("/eplb")["placement"] == target
            assert load.result() == one_at_a_time(name, quantization)
