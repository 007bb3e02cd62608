"""How the front end and its ranks live and end."""

import contextlib
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from fixtures import checkpoint
from serving import serving, wait_until

LONG_STREAM = {"prompt": [1], "max_tokens": 2000, "ignore_eos": True, "stream": True}


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def open_files(pid):
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):  # closed meanwhile
            yield os.readlink(link)


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("how", ["Ctrl-C", "terminate", "kill"])
def test_nothing_is_left_behind(how, ranks, tmp_path):
    temporary = tmp_path / ("long" * 40)
    temporary.mkdir()
    # After SIGTERM, a slow stream may take all of this time.
    flags = ["--data-parallel-size", ranks, "--shutdown-timeout", 10]
    with serving(checkpoint("mixtral"), *flags, env={"TMPDIR": str(temporary)}) as server:
        pids = server.rank_pids()
        assert len(set(pids)) == ranks
        assert not any("/dev/shm" in Path(f"/proc/{pid}/maps").read_text() for pid in pids)
        with server.open("/v1/completions", LONG_STREAM) as stream:
            stream.readline()
            if how == "Ctrl-C":
                os.killpg(server.process.pid, signal.SIGINT)
            else:
                getattr(server.process, how)()
            assert server.process.wait(30) == (-signal.SIGKILL if how == "kill" else 0)
        wait_until(lambda: all(map(has_ended, pids)))
    assert not list(temporary.iterdir())


def test_only_the_api_listens_on_the_network():
    with serving(checkpoint("mixtral"), "--data-parallel-size", 2) as server:
        pids = [server.process.pid, *server.rank_pids()]
        opened = {name for pid in pids for name in open_files(pid)}
        rows = [
            line.split()
            for table in Path("/proc/net").glob("tcp*")
            for line in table.read_text().splitlines()
        ]
        # By inode, because a table that changes while it is read may repeat a row.
        listening = {f"socket:[{row[9]}]": int(row[1][-4:], 16) for row in rows if row[3] == "0A"}
        assert [port for name, port in listening.items() if name in opened] == [
            int(server.url.rpartition(":")[2])
        ]


def test_servers_that_start_at_once_do_not_collide():
    def start(_):
        with serving(checkpoint("mixtral"), "--data-parallel-size", 2) as server:
            return server.generate([1], 2)

    first = start(0)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(start, range(16))) == [first] * 16


def test_ranks_that_fill_the_host_keep_to_their_cores():
    cores = os.sched_getaffinity(0)
    with serving(checkpoint("mixtral"), "--data-parallel-size", len(cores), "--threads", 1) as server:
        if len(cores) > 1:
            assert sorted(core for pid in server.rank_pids() for core in os.sched_getaffinity(pid)) == sorted(
                cores
            )
