"""FastDeploy's launch line and its three routes."""

import base64
import contextlib
import json
import os
import shutil
import socket

import pytest
from fixtures import checkpoint
from serving import ballast, serving, wait_until

MODEL = "ernie4_5_moe_paddle_fp8"  # layer 0 is dense, and the two others have 8 experts
PROMPT = list(range(40))
LOGIN = {"user": "ops", "passwd": "0123"}


@pytest.fixture
def free_ports():
    """Bound, so that the system gives them to nobody else, but a server may listen on them."""
    with contextlib.ExitStack() as stack:
        holders = [stack.enter_context(socket.socket()) for _ in range(4)]
        for holder in holders:
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind(("127.0.0.1", 0))
        yield [holder.getsockname()[1] for holder in holders]


def listed(ports):
    return ",".join(map(str, ports))


@pytest.fixture
def launched(free_ports, tmp_path):
    ports, metrics = free_ports[:2], free_ports[2:]
    (tmp_path / "eb45.yaml").write_text(
        "num_gpu_blocks_override: 64\nmax_model_len: 512\nmax_num_seqs: 64\ndata_parallel_size: 2\n"
        "tensor_parallel_size: 1\nenable_expert_parallel: True\nenable_eplb: True\neplb_config:\n"
        "  redundant_experts_num: 2\n  redundant_expert_async_load_model_shmem_size_gb: 10\n"
        "  redundant_expert_api_user: ops\n  redundant_expert_api_password: 0123\n"
        f"  model_use_safetensors: True\n  redundant_expert_meta_dir: {tmp_path}/meta\n"
    )
    folder = shutil.copytree(checkpoint(MODEL), tmp_path / "model")
    line = f"--ports {listed(ports)} --num-servers 2 --metrics-ports {listed(metrics)} --args"
    line += f" --cache-queue-port 1,2 --engine-worker-queue-port 3,4 --config {tmp_path}/eb45.yaml"
    with serving(folder, *line.split()) as first:
        yield [first.at_port(port) for port in ports + metrics]


def post(server, path, **fields):
    return server.status_and_body(path, LOGIN | fields)


def counts(server, **fields):
    return [sum(layer) for layer in post(server, "/get_per_expert_tokens_stats", **fields)[1]["data"][0]]


def test_each_port_serves_and_counts_its_own_rank(launched):
    first, second, first_metrics, second_metrics = launched
    answer = second.generate(PROMPT, 1)
    assert counts(first) == [0, 0, 0]
    assert counts(second, clear_stat=True) == [0, 120, 3]
    assert counts(second) == [0, 0, 0]
    assert first.generate(PROMPT, 1) == answer
    assert first.log().count("--cache-queue-port") == 1 and "0123" not in first.log().replace(first.url, "")

    assert set(first.metrics()) == set(first_metrics.metrics()) | set(second_metrics.metrics())
    assert not set(first_metrics.metrics()) & set(second_metrics.metrics())
    assert second_metrics.metric("ballast_rank_ready") == 1
    assert second_metrics.status_and_body("/v1/models")[0] == 404


def test_a_rearrangement_goes_through_the_states_and_dials_nobody(launched, tmp_path):
    first, second, *_ = launched
    answer = first.generate(PROMPT, 30)
    assert post(first, "/check_redundant") == (200, {"code": 0, "msg": "ok", "status": "FREE"})
    assert post(first, "/check_redundant", action="check_load_weight_result")[1]["data"] == [0]
    with socket.create_server(("127.0.0.1", 0)) as peer:
        ips = [f"127.0.0.1:{peer.getsockname()[1]}"]
        assert post(first, "/rearrange_experts", ips=ips) == (200, {"code": 0, "msg": "ok"})
        wait_until(lambda: post(second, "/check_redundant")[1]["status"] == "DONE")
        peer.setblocking(False)
        with pytest.raises(BlockingIOError):
            peer.accept()
    assert post(first, "/check_redundant", action="check_load_weight_result")[1]["data"] == [1]
    assert post(first, "/rearrange_experts", ips=ips)[0] == 400
    assert counts(first) == [0, 0, 0]

    hot = [[0] * 8, [1] * 7 + [1000], [1000] + [1] * 7]
    assert post(first, "/rearrange_experts", action="recv_expert_weight", data=hot)[0] == 200
    wait_until(lambda: post(first, "/check_redundant")[1]["status"] == "DONE")
    tables = post(first, "/check_redundant", check_get_workloads=True)[1]["data"]
    assert tables["expert_in_rank_num_list"][1][7] == tables["expert_in_rank_num_list"][2][0] == 2
    slots = tables["ep_rank_to_expert_id_list"]
    assert [slots[1][slot] for slot in tables["expert_id_to_ep_rank_array"][1][7]] == [7, 7]
    file = tmp_path / "meta" / "rearrange-experts.json"
    wait_until(lambda: json.loads(file.read_text())["ep_rank_to_expert_id_list"] == slots)
    assert first.generate(PROMPT, 30) == answer


def test_a_failure_never_reads_as_success(launched, tmp_path):
    for shard in (tmp_path / "model").glob("*.safetensors"):
        os.truncate(shard, 100)
    server = launched[0]
    post(server, "/rearrange_experts", action="recv_expert_weight", data=[[1] * 7 + [1000]] * 3)
    reply = wait_until(lambda: (reply := post(server, "/check_redundant")[1])["status"] != "DOING" and reply)
    assert (reply["code"], reply["status"]) == (1, "FREE") and ".safetensors" in reply["msg"]
    assert post(server, "/check_redundant", action="check_load_weight_result")[1]["data"] == [-1]


def test_refusals_have_fastdeploys_codes(launched):
    server = launched[0]
    for status, fields in [
        (401, {"passwd": "123", "ips": []}),
        (401, {"user": None, "ips": []}),
        (400, {}),
        (500, {"ips": ["127.0.0.1:1"] * 200}),
        (400, {"action": "recv_expert_weight"}),
        (400, {"action": "recv_expert_weight", "data": [[1] * 8] * 2}),
        (400, {"action": "recv_expert_weight", "data": [[-1] * 8] * 3}),
        (400, {"action": "update_weight_from_tensor"}),
        (400, {"action": "dance"}),
    ]:
        found, body = post(server, "/rearrange_experts", **fields)
        assert (found, body["code"], set(body)) == (status, 1, {"code", "msg"})
    assert post(server, "/check_redundant", action="dance") == (200, None)
    assert server.status_and_body("/eplb")[0] == 401
    server.headers["Authorization"] = "Basic " + base64.b64encode(b"ops:0123").decode()
    assert server.call("/eplb")["epoch"] == 0


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("--no-enable-eplb", 400),
        ("--admin-key a", 401),
        ("--api-key k", 401),
        ('--eplb-config {"enable_eplb":false}', 400),
    ],
)
def test_without_a_password_the_routes_are_admin_routes(flags, status):
    with serving(checkpoint(MODEL), *flags.split()) as server:
        found, body = server.status_and_body("/check_redundant", {})
        assert (found, body["code"]) == (status, 1)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--num-servers 3 --ports 1,2", "--ports has 2 port(s), and needs one for each of 3"),
        ("--num-servers 2 --ports 1,2 --args --data-parallel-size 4", "--num-servers is 2"),
        ("--ports 1,x", '"x" is not a port'),
        ("--ports 1,2 --metrics-ports 3", "--metrics-ports has 1 port(s)"),
        ("--splitwise-role prefill", "not supported"),
        ("--ips 10.0.0.1,10.0.0.2", "--hosts"),
        ('--eplb-config {"model_use_safetensors":false}', "cannot be false"),
    ],
)
def test_a_line_that_cannot_work_is_refused(flags, message):
    result = ballast("serve", checkpoint(MODEL), *flags.split())
    assert result.returncode == 1 and message in result.stderr


def test_the_command_line_adds_to_the_files_eplb_config_and_overrides_its_ports(tmp_path):
    (tmp_path / "c.yaml").write_text("ports: [1, 2]\neplb_config:\n  redundant_expert_api_password: x\n")
    flags = [
        "--data-parallel-size",
        2,
        "--eplb-config",
        '{"redundant_experts_num": 2}',
        "--metrics-ports=-1,-1",
    ]
    with serving(checkpoint(MODEL), "--config", tmp_path / "c.yaml", *flags) as server:
        assert server.status_and_body("/check_redundant", {})[0] == 401
        tables = server.call("/check_redundant", {"passwd": "x", "check_get_workloads": True})["data"]
        assert len(tables["ep_rank_to_expert_id_list"][1]) == 10
