"""Times a server from its launch to its first token, beside a plain read of the same files.

./run python bench/start.py FOLDER [serve flags]

The read goes into fresh memory, in huge pages and on all cores. Both find the files in the page cache, unless
--cold is given. The peak is the resident memory of all the server's processes.
"""

import argparse
import json
import mmap
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from engines import run
from server_process import BALLAST, served

PIECE = 64 << 20


def evict(files: list[Path]) -> None:
    for path in files:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def time_read(files: list[Path]) -> float:
    pieces = [(path, offset) for path in files for offset in range(0, path.stat().st_size, PIECE)]
    start = time.perf_counter()
    with mmap.mmap(-1, len(pieces) * PIECE, flags=mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_HUGEPAGE)

        def read(number: int) -> None:
            path, offset = pieces[number]
            with path.open("rb") as file:
                os.preadv(file.fileno(), [memoryview(memory)[number * PIECE :][:PIECE]], offset)

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(read, range(len(pieces))))
        return time.perf_counter() - start


def status_bytes(pid: int, field: str) -> int:
    [kibibytes] = re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return 1024 * int(kibibytes)


def peak_bytes(pids: set[int]) -> int:
    shared = [status_bytes(pid, "RssShmem") for pid in pids]
    return sum(status_bytes(pid, "VmHWM") for pid in pids) - sum(shared) + max(shared)


def time_start(folder: Path, flags: list[str]) -> tuple[float, int]:
    start = time.perf_counter()
    with served(folder, *flags) as server:
        server.call("/v1/completions", {"prompt": "Hello", "max_tokens": 1})
        seconds = time.perf_counter() - start
        pids = {server.pid, *(rank["pid"] for rank in server.call("/health")["ranks"])}
        return seconds, peak_bytes(pids)


def summary(seconds: list[float]) -> str:
    return f"{median(seconds):.1f} s (best {min(seconds):.1f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--cold", action="store_true")
    arguments, flags = parser.parse_known_args()

    files = sorted(arguments.folder.glob("*.safetensors"))
    plan = json.loads(run(BALLAST, "inspect", arguments.folder, "--json", *flags).stdout)["plan"]
    planned = plan["host_bytes"] - plan["ranks"] * plan["bytes_per_rank"]["kv_cache"]
    os.sync()
    reads, starts, peaks = [], [], []
    for _ in range(arguments.rounds):
        evict(files if arguments.cold else [])
        reads.append(time_read(files))
        evict(files if arguments.cold else [])
        seconds, peak = time_start(arguments.folder, flags)
        starts.append(seconds)
        peaks.append(peak)
    print(
        f"{sum(path.stat().st_size for path in files) / 1e9:.1f} GB: read in {summary(reads)}, "
        f"first token after {summary(starts)}, peak {max(peaks) / planned:.0%} of the plan without KV"
    )


if __name__ == "__main__":
    main()
