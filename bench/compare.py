"""Times Ballast and ik_llama.cpp in turns, prints a Markdown table for each model, and saves the samples.

./run python bench/compare.py --peer PEER/bin --work CACHE

The peer's folder holds llama-bench, llama-batched-bench and llama-quantize. As published,
llama-batched-bench feeds token 0 everywhere, which reaches few experts: change it to feed random tokens.
Rates are medians over the rounds, and a ratio is the median of each round's ratio. The limit is the
measured arithmetic peak for prefill, and the measured read bandwidth for decode.
"""

import argparse
import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import results
from engines import QUANTIZATIONS, Ballast, Peer, Work
from results import Row
from server_process import BALLAST
from shapes import SHAPES
from subjects import Subject, real_subject, synthetic_subject

WORKS = {
    "prefill-512": Work("Prefill, 512 tokens", prompt=512),
    "prefill-2048": Work("Prefill, 2048 tokens", prompt=2048),
    "batch": Work("Decode, 32 sequences of 512", prompt=512, generate=32, sequences=32),
    "decode-0": Work("Decode, one sequence", generate=64),
    "decode-4096": Work("Decode, one sequence at 4096", prompt=4096, generate=32),
}
SAME_WIDTH = {"w8a8": "Q8_0", "w4a8": "Q4_0", "FP8": "Q8_0", "BF16": "BF16"}
PREFILL_TARGETS = {"w8a8": "2.3", "w4a8": "2.0", "FP8": "1.5", "BF16": "1.5"}
BATCH_TARGETS = {"w8a8": "2.2", "w4a8": "2.2", "FP8": "2.2"}
DECODE_TARGETS = dict.fromkeys(SAME_WIDTH, "1.0, and 90% of the limit")


@dataclass(frozen=True)
class Match:
    work: Work
    row: Row


def targets_of(work: Work) -> dict[str, str]:
    if not work.generate:
        return PREFILL_TARGETS
    return BATCH_TARGETS if work.sequences > 1 else DECODE_TARGETS


def plan_matches(model: str, arguments: argparse.Namespace) -> list[Match]:
    matches = []
    for work in (work for name, work in WORKS.items() if name in arguments.rows):
        for weights, target in targets_of(work).items():
            if weights not in arguments.formats:
                continue
            row = Row(model, work.title, weights, target, peer_rates={SAME_WIDTH[weights]: []})
            if arguments.k_quants and weights == "w4a8" and not work.generate:
                row.peer_rates["Q4_K_M"] = []
            matches.append(Match(work, row))
    return matches


def peer_formats(matches: list[Match]) -> list[str]:
    return list(dict.fromkeys(weights for match in matches for weights in match.row.peer_rates))


def heats(matches: list[Match]) -> list[list[Match]]:
    """Groups what one process of the peer can run, so that both sides of a ratio are close in time."""
    groups: dict[tuple[str, bool], list[Match]] = {}
    for match in matches:
        groups.setdefault((SAME_WIDTH[match.row.weights], match.work.has_context), []).append(match)
    return [groups[key] for key in sorted(groups)]


def time_ballast(ballast: Ballast, subject: Subject, heat: list[Match]) -> None:
    for match in heat:
        measured = ballast.measure(subject.model, match.row.weights, match.work)
        match.row.rates.append(measured.tokens_per_second)
        match.row.shares_of_limit.append(measured.share_of_limit)
        match.row.read_gigabytes_per_second.append(measured.read_gigabytes_per_second)


def time_peer(peer: Peer, subject: Subject, heat: list[Match]) -> None:
    for weights in peer_formats(heat):
        matches = [match for match in heat if weights in match.row.peer_rates]
        rates = peer.measure(subject.gguf(weights, peer), [match.work for match in matches])
        for match in matches:
            match.row.peer_rates[weights].append(rates[match.work])


def run_round(ballast: Ballast, peer: Peer, subject: Subject, matches: list[Match], peer_first: bool) -> None:
    for heat in heats(matches):
        if peer_first:
            time_peer(peer, subject, heat)
        time_ballast(ballast, subject, heat)
        if not peer_first:
            time_peer(peer, subject, heat)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("--peer", type=Path, required=True, help="the folder of the peer's programs")
    add("--work", type=Path, required=True, help="keeps the GGUF files: about 10 GB for each shape")
    add("--ballast", type=Path, default=BALLAST)
    models = parser.add_mutually_exclusive_group()
    models.add_argument("--shapes", nargs="+", choices=SHAPES, default=["qwen3-30b"])
    models.add_argument("--real", nargs=2, type=Path, metavar=("MODEL", "BF16_GGUF"), help="a real model")
    add("--rows", nargs="+", choices=WORKS, default=list(WORKS))
    add("--formats", nargs="+", choices=QUANTIZATIONS, default=list(QUANTIZATIONS))
    add("--k-quants", action="store_true", help="at prefill, w4a8 meets the better of Q4_0 and Q4_K_M")
    add("--rounds", type=int, default=3, help="0 only makes the files")
    add("--repetitions", type=int, default=3, help="within a round, of the rows that need no context")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--instruction-set", help="Ballast's, to meet a peer built for the same, such as AVX2")
    add("--peer-kv", default="q8_0", help="the type of the peer's KV cache")
    add("--output", type=Path, help="by default results.json in the work folder")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    ballast = Ballast(arguments.ballast, arguments.threads, arguments.repetitions, arguments.instruction_set)
    peer = Peer(arguments.peer, arguments.threads, arguments.repetitions, arguments.peer_kv)
    arguments.work.mkdir(parents=True, exist_ok=True)
    if arguments.real:
        subjects = [real_subject(arguments.real[0], arguments.real[1], arguments.work)]
    else:
        subjects = [synthetic_subject(name, arguments.work) for name in arguments.shapes]
    setup = {key: vars(arguments)[key] for key in ("threads", "repetitions", "instruction_set", "peer_kv")}

    finished: list[Row] = []
    for subject in subjects:
        matches = plan_matches(subject.name, arguments)
        rows = [match.row for match in matches]
        for weights in peer_formats(matches):
            subject.gguf(weights, peer)
        os.sync()  # or writing the new files back would disturb the first round
        for number in range(1, arguments.rounds + 1):
            start = time.monotonic()
            run_round(ballast, peer, subject, matches, peer_first=number % 2 == 1)
            results.save(arguments.output or arguments.work / "results.json", setup, finished + rows)
            print(f"{subject.name}: round {number} took {time.monotonic() - start:.0f} s", file=sys.stderr)
        if arguments.rounds > 0:
            print(f"### {subject.name}\n\n{results.markdown(rows)}\n", flush=True)
        finished += rows


if __name__ == "__main__":
    main()
