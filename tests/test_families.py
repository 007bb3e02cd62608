"""Every family, layout and weight format against transformers, through the real server."""

import statistics

import pytest
from fixtures import NAMES, checkpoint
from fixtures.goldens import PROMPTS, golden
from serving import serving


def distances(step, logprobs):
    return [
        abs(logprobs[token] - wanted) for token, wanted in zip(step["tokens"], step["logprobs"], strict=True)
    ]


def teacher_forced(server, name):
    """The distances from the golden logprobs, with the golden tokens fed back."""
    found = []
    for prompt, steps in zip(PROMPTS, golden(name)["cases"], strict=True):
        tokens = list(prompt)
        for step in steps:
            [(_, logprobs)] = server.generate(tokens, 1)
            lowest = min(logprobs.values())
            found += distances(step, dict.fromkeys(step["tokens"], lowest) | logprobs)
            tokens.append(step["tokens"][0])
    return found


@pytest.mark.parametrize("name", NAMES)
def test_reference_matches_float32(name):
    with serving(checkpoint(name), "--device", "reference") as server:
        for prompt, steps in zip(PROMPTS, golden(name)["cases"], strict=True):
            for step, (_, logprobs) in zip(steps, server.generate(prompt, len(steps)), strict=True):
                assert max(distances(step, logprobs)) < 1e-3


# The median, because rounding now and then sends a token to another expert, which changes much.
@pytest.mark.parametrize("name", NAMES)
def test_default_device_is_as_close_as_bfloat16(name):
    with serving(checkpoint(name)) as server:
        assert statistics.median(teacher_forced(server, name)) <= golden(name)["bfloat16_error"]


def test_layouts_give_the_same_bits():
    outputs = []
    for name in ("ernie4_5_moe", "ernie4_5_moe_stacked", "ernie4_5_moe_paddle"):
        for flags in ([], ["--quantization", "block_wise_fp8"]):
            with serving(checkpoint(name), *flags) as server:
                outputs.append(server.generate(PROMPTS[-1], 8))
    stored, quantized = outputs[:2]
    assert stored != quantized
    assert outputs == [stored, quantized] * 3


# FP8 keeps 4 bits of a weight where bfloat16 keeps 8, so it may be 16 times as far off.
@pytest.mark.parametrize("name", ["qwen3_moe", "deepseek_v3", "llama_options", "qwen3"])
def test_quantizing_at_load_stays_close(name):
    with serving(checkpoint(name), "--quantization", "block_wise_fp8") as server:
        assert statistics.median(teacher_forced(server, name)) <= 16 * golden(name)["bfloat16_error"]


def test_a_setting_for_the_cache_is_logged_once():
    with serving(checkpoint("ernie4_5_moe_paddle_fp8"), "--data-parallel-size", 2) as server:
        assert server.log().count("kv_cache_quant_type") == 1
