"""Run by test_hosts.py as root of a network of its own, in which it makes three hosts."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from fixtures import checkpoint
from serving import BALLAST, ballast, read_logprobs, rotated, serving, spoil_weights, wait_until

MODEL = "deepseek_v3_fp8"
BODY = {"prompt": [1, 2, 3], "max_tokens": 400, "ignore_eos": True, "stream": True, "logprobs": 3, "seed": 5}
HOSTS = ["10.9.0.11", "10.9.0.12", "10.9.0.13"]
FLAGS = ["--hosts", ",".join(HOSTS), "--rank-timeout", 1, "--threads", 1, "--max-model-len", 1024]

# Stands in for ssh, and like it fails for a host that is cut off.
LOGIN = """#!/bin/sh
host=$1; shift
ip link show "to-$host" up 2>/dev/null | grep -q . || { echo "no route to $host" >&2; exit 255; }
exec nsenter --net --uts --mount --target "$(cat "$0.$host")" setsid --fork --wait \\
  env -u BALLAST_LAUNCH_KEY sh -c "$*"
"""


def shell(line):
    subprocess.run(line, shell=True, check=True)


class Network:
    def __init__(self, folder):
        self.login = folder / "login"
        self.login.write_text(LOGIN)
        self.login.chmod(0o755)
        self.holders = {}
        shell(
            "ip link set lo up && ip link add hub type bridge && ip addr add 10.9.0.1/24 dev hub"
            " && ip link set hub up"
        )
        for number, host in enumerate(HOSTS):
            command = [
                "unshare",
                "--net",
                "--uts",
                "--mount",
                "sh",
                "-c",
                f"hostname host{number}; echo; exec cat",
            ]
            holder = self.holders[host] = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
            holder.stdout.readline()
            Path(f"{self.login}.{host}").write_text(str(holder.pid))
            shell(f"ip link add to-{host} master hub up type veth peer name eth0 netns {holder.pid}")
            self.on(host, f"ip link set lo up && ip addr add {host}/24 dev eth0 && ip link set eth0 up")

    def on(self, host, line):
        shell(f"nsenter --net --mount --target {self.holders[host].pid} sh -c '{line}'")

    def link(self, host, state):
        shell(f"ip link set to-{host} {state}")
        # An ARP query begun during a cut runs out after it, and fails new connections with "no route".
        if state == "up":
            shell("ip neigh flush all")
            for each in HOSTS:
                self.on(each, "ip neigh flush all")


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    made = Network(tmp_path_factory.mktemp("network"))
    os.environ.update(PRTE_MCA_plm_ssh_agent=str(made.login))
    return made


@pytest.fixture(scope="module")
def wanted(network):
    with serving(checkpoint(MODEL)) as alone:
        return read_logprobs(alone.open("/v1/completions", BODY))


def hosts_of(server):
    health = server.health()
    return health["status"] == "ok" and [rank["host"] for rank in health["ranks"]]


def has_ended(pid):
    return not Path(f"/proc/{pid}/cwd").exists()


def test_the_bits_are_those_of_one_rank_whatever_happens(network, wanted):
    with serving(checkpoint(MODEL), *FLAGS, "--eplb-config", '{"redundant_experts_num": 2}') as server:

        def stream(event):
            return read_logprobs(server.open("/v1/completions", BODY), event)

        pinned = rotated(server.call("/eplb")["placement"])
        assert stream(lambda: server.call("/eplb/rebalance", {"placement": pinned})) == wanted
        seen = server.rank_pids()
        networks = [os.readlink(f"/proc/{pid}/ns/net") for pid in seen]
        assert networks == [os.readlink(f"/proc/{holder.pid}/ns/net") for holder in network.holders.values()]

        for rank, how in [(0, signal.SIGKILL), (2, signal.SIGSTOP)]:
            pids = server.rank_pids()
            seen += pids
            assert stream(lambda pid=pids[rank], how=how: os.kill(pid, how)) == wanted
            wait_until(lambda: hosts_of(server) == HOSTS)
            assert server.health()["last_loss"].startswith(f"rank {rank} on {HOSTS[rank]} was lost")

        seen += server.rank_pids()
        assert stream(lambda: network.link(HOSTS[1], "down")) == wanted
        assert hosts_of(server) == [HOSTS[0], HOSTS[2]]
        assert [absent["host"] for absent in server.health()["absent_hosts"]] == [HOSTS[1]]
        assert stream(lambda: server.call("/eplb/rebalance", {"dry_run": True})) == wanted

        network.link(HOSTS[1], "up")
        while hosts_of(server) != HOSTS:
            assert stream(None) == wanted
        assert stream(None) == wanted
        status = server.call("/eplb")
        assert status["placement"] == pinned and status["pinned"]
        seen += server.rank_pids()
        server.process.kill()
        wait_until(lambda: all(map(has_ended, seen)))


def test_without_enough_memory_requests_are_held_and_then_refused(network, wanted, tmp_path):
    meminfo = tmp_path / "meminfo"
    meminfo.write_text("MemAvailable: 1000000 kB\n")
    for host in HOSTS:
        network.on(host, f"mount --bind {meminfo} /proc/meminfo")
    try:
        with serving(checkpoint(MODEL), *FLAGS, "--rank-timeout", 0.4) as server:
            meminfo.write_text("MemAvailable: 1000 kB\n")
            network.link(HOSTS[2], "down")
            wait_until(lambda: "cannot hold the model: this needs" in server.health().get("reason", ""))
            status, body = server.status_and_body("/v1/completions", {"prompt": [1]})
            assert status == 503 and "MiB is available on" in body["error"]["message"]
            held = server.open("/v1/completions", BODY)
            meminfo.write_text("MemAvailable: 1000000 kB\n")
            assert read_logprobs(held) == wanted
    finally:
        for host in HOSTS:
            network.on(host, "umount /proc/meminfo")
            network.link(host, "up")


def test_a_host_that_is_short_of_memory_is_left_out_until_it_has_enough(network, tmp_path):
    with serving(checkpoint(MODEL), *FLAGS) as server:
        pinned = rotated(server.call("/eplb")["placement"])
        server.call("/eplb/rebalance", {"placement": pinned})
        (tmp_path / "meminfo").write_text("MemAvailable: 1000 kB\n")
        network.on(HOSTS[2], f"mount --bind {tmp_path}/meminfo /proc/meminfo")
        os.kill(server.rank_pids()[2], signal.SIGKILL)
        wait_until(lambda: hosts_of(server) == HOSTS[:2] and "of memory" in str(server.health()))
        network.on(HOSTS[2], "umount /proc/meminfo")
        wait_until(lambda: hosts_of(server) == HOSTS)
        assert server.call("/eplb")["placement"] == pinned


def test_the_control_port_takes_only_the_launchs_key_which_is_not_shown(network):
    with serving(checkpoint(MODEL), *FLAGS) as server:
        rank = Path(f"/proc/{server.rank_pids()[0]}")
        variables = dict(
            each.split(b"=", 1) for each in (rank / "environ").read_bytes().split(b"\0") if b"=" in each
        )
        key = variables[b"BALLAST_LAUNCH_KEY"]
        lines = subprocess.run(["ps", "-eww", "-o", "args"], capture_output=True, check=True).stdout
        assert len(key) == 40 and key not in lines and key.decode() not in server.log()

        # A rank of the same build with another key is never heard, and gives up.
        program, command, endpoint, _, build = (rank / "cmdline").read_text().split("\0")[:5]
        stranger = {"BALLAST_LAUNCH_KEY": "0" * 39 + "9", "OMPI_COMM_WORLD_RANK": "0"}
        pids = server.rank_pids()
        subprocess.run([program, command, endpoint, "100", build], env=stranger, timeout=60)
        assert server.generate([1], 2) and server.rank_pids() == pids


@pytest.mark.parametrize("difference", ["build", "o_proj", ".experts.", "config", "absent"])
def test_a_host_that_differs_is_named_at_the_start(network, difference, tmp_path):
    folder = checkpoint(MODEL)
    other = shutil.copytree(folder, tmp_path / "model")
    shell(f"echo >> {other}/config.json") if difference == "config" else spoil_weights(other, difference)
    shell(f"cp {BALLAST} {tmp_path}/ballast && echo >> {tmp_path}/ballast")
    source, target = (tmp_path / "ballast", BALLAST.resolve()) if difference == "build" else (other, folder)
    network.on(HOSTS[1], f"mount --bind {source} {target}")
    hosts = ",".join(HOSTS if difference != "absent" else [HOSTS[0], "10.9.0.99"])
    result = ballast("serve", folder, "--port", 0, "--hosts", hosts)
    network.on(HOSTS[1], f"umount --lazy {target}")
    cause = {"build": "another build", "absent": "host 10.9.0.99"}.get(difference, "differs between hosts")
    assert result.returncode == 1 and cause in result.stderr
    assert difference == "absent" or HOSTS[1] in result.stderr
