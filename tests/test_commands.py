"""The command line: flags, config files, demo, bench and inspect."""

import json
import re
import resource
import shutil
import subprocess
from pathlib import Path
from urllib.error import HTTPError

import pytest
from fixtures import checkpoint
from serving import BALLAST, Client, ballast, rotated, serving

MODEL = "qwen3_moe_fp8"  # 2 layers of 16 experts, 4 for each token, and a context of 2048


def inspect(*arguments):
    result = ballast("inspect", "--json", *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("file", ["packaging/recipe.yaml", "pyproject.toml", "src/placement/CMakeLists.txt"])
def test_each_package_has_the_programs_version(file):
    stated = re.search(
        r"\bversion\W+(\d+\.\d+\.\d+)", (Path(__file__).parent.parent / file).read_text(), re.I
    )
    assert ballast("--version").stdout.startswith(f"ballast {stated[1]}\n")


def test_the_version_names_what_each_back_end_would_use():
    described = re.fullmatch(r"ballast \d+\.\d+\.\d+\ncpu: (\w+)\ncuda: .+\n", ballast("--version").stdout)
    assert f"cpu ({described[1]})" in ballast("bench", checkpoint(MODEL), "--prompt", "8").stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--max-num-seq 4", "did you mean --max-num-seqs?"),
        ("--tensor-parallel-size 2", "--tensor-parallel-size 2 is not supported"),
        ("--device cuda --quantization w4a8", "has no --quantization w4a8"),
        ("--device reference --quantization w8a8", "float32"),
        ("--quantization awq", "awq"),
        ("--instruction-set mmx", 'no instruction set "mmx"'),
        ("--data-parallel-size 0", "--data-parallel-size"),
        ("--max-step-ms nan", "--max-step-ms"),
        ('--eplb-config {"redundant_expert_num":1}', "did you mean redundant_experts_num?"),
        ('--eplb-config {"redundant_experts_num":-1}', "0 or more"),
        ("--max-model-len 4096", "context of 2048"),
        ("--max-model-len 256 --num-gpu-blocks-override 3", "needs 4 pages"),
        ("--num-gpu-blocks-override 1000000000", "is available"),
        ("--host 0.0.0.0", "--api-key"),
        ("--admin-key= --api-key=secret", "--admin-key needs a value"),
        ("--served-model-name --api-key=secret", "--served-model-name needs a value"),
        ("--dtype float16", "--dtype"),
        ("--limit-mm-per-prompt", "serve has no --limit-mm-per-prompt\n"),
    ],
)
def test_a_bad_flag_is_named(flags, message):
    result = ballast("serve", "--model", checkpoint(MODEL), "--port", 0, *flags.split())
    assert result.returncode == 1 and message in result.stderr
    assert re.fullmatch("ballast: .*\n", result.stderr)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("inspect MODEL --model other", "--model excludes MODEL"),
        ("bench MODEL --reshuffle", "--data-parallel-size of 2"),
        ("demo MODEL --no-enable-eplb", "--no-enable-eplb"),
        ("simulate l.json --ranks 2 --top-k 5", "only 4 experts"),
        ("simulate l.json --ranks 2 --chart c.png", ".svg"),
        ("plan l.json --ranks 2 --current wide", "wide: is UTF-16"),
        ("serve MODEL --port 0 --placement wide", "wide: is UTF-16"),
        ("serve MODEL --hostfile wide", "wide: is UTF-16"),
        ("bench wide", "wide: is UTF-16"),
    ],
)
def test_what_cannot_be_done_is_refused_at_once(command, message, tmp_path):
    (tmp_path / "l.json").write_text("[[1, 2, 3, 4]]")
    (tmp_path / "wide").write_text("{}", encoding="utf-16")
    result = ballast(
        *(checkpoint(MODEL) if word == "MODEL" else word for word in command.split()), cwd=tmp_path
    )
    assert (result.returncode, result.stdout) == (1, "")
    [line] = result.stderr.splitlines()
    assert message in line


@pytest.mark.parametrize(
    "command",
    ["--help", "--version", "inspect MODEL", "chat MODEL --max-tokens 9", "plan l.json --ranks 2 -o -"],
)
def test_output_that_cannot_be_written_is_a_failure(command, tmp_path):
    (tmp_path / "l.json").write_text("[[1, 2, 3, 4]]")
    words = [checkpoint(MODEL) if word == "MODEL" else word for word in command.split()]
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [BALLAST, *words], input=b"hi\n", stdout=full, stderr=subprocess.PIPE, cwd=tmp_path
        )
    assert result.returncode == 1
    assert result.stderr == b"ballast: cannot write to standard output: No space left on device\n"


def test_a_server_outlives_the_reader_of_its_log():
    command = [BALLAST, "serve", checkpoint(MODEL), "--port", "0", "--data-parallel-size", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(line for line in process.stderr if "ready after" in line).split()[-1]
            process.stderr.close()
            client = Client(url)
            assert client.call("/eplb/rebalance", {"placement": rotated(client.call("/eplb")["placement"])})[
                "moved"
            ]
            assert client.generate([1], 2)
        finally:
            process.terminate()
    assert process.returncode == 0


def test_a_bad_command_is_named():
    assert "did you mean serve?" in ballast("serv").stderr
    assert "--model" in ballast("serve").stderr


@pytest.mark.parametrize(
    "text",
    [
        "data_parallel_size: 4\nmax_model_len: 512\neplb_config:\n  redundant_experts_num: 4\n"
        "enable_eplb: false",
        "\ufeff# Mine\r\n---\r\n\r\nData-Parallel-Size: 4 \r\nMAX_MODEL_LEN: '512'\r\nthreads:\r\n"
        "eplb_config: '{\"redundant_experts_num\": 4}'\r\nenable_eplb: False\r\n"
        "enable_expert_parallel: True\r\n",
    ],
)
def test_a_config_file_means_what_the_flags_do(text, tmp_path):
    (tmp_path / "c.yaml").write_bytes(text.encode())
    model = checkpoint(MODEL)
    flags = ["--max_model_len=512", "--eplb-config", '{"redundant_experts_num": 4}', "--no-enable-eplb"]
    for ranks, override in ((4, []), (2, ["--data-parallel-size", 2])):
        plan = inspect(model, *override, "--config", tmp_path / "c.yaml")["plan"]
        assert (
            plan["bytes_per_rank"]
            == inspect(model, *flags, "--data-parallel-size", ranks)["plan"]["bytes_per_rank"]
        )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max_model_length: 5", "did you mean --max-model-len?"),
        ("port: 1\nPort: 2", "set twice"),
        ("threads: [1, 2]", "not a list"),
        ("threads = 2", "expected lines like"),
        ("enable_eplb: maybe", "--enable-eplb = maybe"),
        ("threads: 2\n  port: 1", "line 2"),
    ],
)
def test_a_bad_config_file_is_named(text, message, tmp_path):
    (tmp_path / "c.yaml").write_text(text)
    result = ballast("serve", "--config", tmp_path / "c.yaml")
    assert "c.yaml" in result.stderr and message in result.stderr


@pytest.mark.parametrize(
    ("text", "flags", "enabled"),
    [
        ("enable_eplb: true", '--eplb-config {"enable_eplb":false}', False),
        ("enable_eplb: false", '--eplb_config={"enable_eplb":true}', True),
        ("enable_eplb: false", '--eplb-config {"redundant_experts_num":2}', False),
        ("eplb_config: {enable_eplb: false}", "--enable-eplb", True),
        ("enable_eplb: false\neplb_config: {enable_eplb: true}", "", False),
        ("", '--no-enable-eplb --eplb-config {"enable_eplb":true}', False),
    ],
)
def test_what_is_typed_decides_on_balancing_and_then_the_flag(text, flags, enabled, tmp_path):
    (tmp_path / "c.yaml").write_text(text)
    found = inspect(
        checkpoint(MODEL), "--data-parallel-size", 2, "--config", tmp_path / "c.yaml", *flags.split()
    )
    assert (found["plan"]["bytes_per_rank"]["staging"] > 0) == enabled


def test_an_empty_setting_leaves_the_next_one_alone(tmp_path):
    (tmp_path / "c.yaml").write_text('admin_key: ""\napi_key: secret\n')
    with (
        serving(checkpoint(MODEL), "--config", tmp_path / "c.yaml") as server,
        pytest.raises(HTTPError, match="401"),
    ):
        server.call("/v1/models")


def test_other_commands_read_a_servers_config_file(tmp_path):
    (tmp_path / "c.yaml").write_text(
        "model: elsewhere\nport: 9\ndata_parallel_size: 010\ndtype: auto\ntrust_remote_code: true\n"
    )
    assert inspect("--config", tmp_path / "c.yaml", checkpoint(MODEL))["plan"]["ranks"] == 10


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [(resource.RLIMIT_NOFILE, 64, "ulimit -n"), (resource.RLIMIT_FSIZE, 4096, "shared memory")],
)
def test_a_low_resource_limit_is_named(limit, value, message):
    flags = [checkpoint(MODEL), "--port", 0, "--data-parallel-size", 4]
    result = ballast("serve", *flags, preexec_fn=lambda: resource.setrlimit(limit, (value, value)))
    assert result.returncode == 1 and message in result.stderr


def test_inspect_checks_the_tokenizer(tmp_path):
    folder = shutil.copytree(checkpoint(MODEL), tmp_path / "model")
    (folder / "tokenizer.json").write_text("version https://git-lfs.github.com/spec/v1\n")
    result = ballast("inspect", folder)
    assert result.returncode == 1 and "tokenizer.json is a Git LFS pointer" in result.stdout


def test_the_model_length_is_capped_by_the_kv_pool():
    with serving(checkpoint(MODEL), "--num-gpu-blocks-override", 2) as server:
        assert server.call("/v1/models")["data"][0]["max_model_len"] == 128
        assert len(server.generate([1] * 100, 28)) == 28


def test_demo():
    result = ballast("demo", "--model", checkpoint("granitemoe"))
    assert result.returncode == 0, result.stderr
    assert re.search(r"[1-9]\d* experts moved .* No token changed", result.stdout)


@pytest.mark.parametrize("ranks", [1, 2])
def test_bench_of_a_bare_config_with_recorded_routing(ranks, tmp_path):
    shutil.copy(checkpoint(MODEL) / "config.json", tmp_path)
    (tmp_path / "loads.json").write_text(json.dumps([[0] * 12 + [1] * 4]))
    flags = [
        "--prompt",
        70,
        "--generate",
        8,
        "--sequences",
        3,
        "--repetitions",
        1,
        "--data-parallel-size",
        ranks,
    ]
    result = ballast("bench", "--model", tmp_path, "--json", "--routing", tmp_path / "loads.json", *flags)
    figures = json.loads(result.stdout)
    assert figures["prefill_tokens_per_second"] > 0 and figures["decode_tokens_per_second"] > 0
    assert figures["active_experts_per_step"] == 2 * 4


def test_inspect_plans_from_a_config_as_from_the_headers():
    found = inspect(
        checkpoint(MODEL), "--data-parallel-size", 4, "--eplb-config", '{"redundant_experts_num": 4}'
    )
    assert found["family"] == "qwen3_moe" and found["faults"] == []
    assert found["parameters"] == inspect(checkpoint(MODEL) / "config.json")["parameters"]
    memory = found["plan"]["bytes_per_rank"]
    expert = memory["experts"] / (2 * 4)
    assert (memory["replicas"], memory["staging"]) == (2 * expert, 5 * expert)
    assert memory.pop("total") == sum(memory.values())


@pytest.mark.parametrize(("device", "shared"), [("cpu", True), ("reference", False)])
def test_ranks_share_the_dense_weights(device, shared):
    plan = inspect(checkpoint(MODEL), "--data-parallel-size", 3, "--threads", 1000, "--device", device)[
        "plan"
    ]
    saved = 3 * plan["bytes_per_rank"]["total"] - plan["host_bytes"]
    assert saved == pytest.approx(2 * plan["bytes_per_rank"]["dense_weights"] * shared, rel=0.05)


def test_inspect_lists_every_fault(tmp_path):
    folder = shutil.copytree(checkpoint(MODEL), tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"vocab_size": 999}))
    result = ballast("inspect", folder)
    assert result.returncode == 1
    assert "embed_tokens" in result.stdout and "lm_head" in result.stdout
