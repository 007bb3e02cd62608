"""Ranks under Open MPI: on this host, and on three hosts made of network namespaces."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from fixtures import checkpoint
from serving import ballast, serving

MODEL = "deepseek_v3_fp8"


@pytest.mark.parametrize(
    "text",
    [
        "localhost slots=2\n",
        "\ufeff# ours\r\n\r\nlocalhost\r\n LOCALHOST  # again\r\n",
        "localhost:2",
        "localhost",
    ],
)
def test_a_hostfile_as_people_write_it(text, tmp_path):
    (tmp_path / "hosts").write_bytes(text.encode())
    with serving(checkpoint(MODEL), "--hostfile", tmp_path / "hosts", "--data-parallel-size", 2) as server:
        assert [rank["host"] for rank in server.health()["ranks"]] == ["localhost"] * 2
        assert server.generate([1, 2, 3], 4)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--hosts=-oProxyCommand=x"], "is not a host"),
        (["--hosts", "a b"], "is not a host"),
        (["--hosts", "a:0"], "1 to 1024 ranks"),
        (["--hosts", ","], "names no host"),
        (["--hosts", "a:2,b", "--data-parallel-size", 4], "have 3 rank(s), and there are to be 4"),
    ],
)
def test_a_bad_host_list_is_named(flags, message):
    assert message in ballast("serve", checkpoint(MODEL), *flags).stderr


def test_three_hosts():
    isolate = ["unshare", "--user", "--map-root-user", "--net", "--mount"]
    if not shutil.which("ip") or subprocess.run([*isolate, "ip", "link", "add", "type", "veth"]).returncode:
        pytest.skip("needs iproute2, and the right to make network namespaces")
    scenarios = Path(__file__).parent / "hosts" / "scenarios.py"
    subprocess.run([*isolate, sys.executable, "-m", "pytest", scenarios], check=True, timeout=600)
