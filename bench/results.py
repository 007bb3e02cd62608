"""The saved results of a comparison, and their table."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median


@dataclass
class Row:
    """One kind of work in one format. The lists hold a value for each round."""

    model: str
    work: str
    weights: str
    target: str
    rates: list[float] = field(default_factory=list)
    shares_of_limit: list[float] = field(default_factory=list)
    read_gigabytes_per_second: list[float] = field(default_factory=list)
    peer_rates: dict[str, list[float]] = field(default_factory=dict)

    @property
    def peer_weights(self) -> str:
        """The fastest of the peer's formats."""
        return max(self.peer_rates, key=lambda weights: median(self.peer_rates[weights]))

    @property
    def rate(self) -> float:
        return median(self.rates)

    @property
    def peer_rate(self) -> float:
        return median(self.peer_rates[self.peer_weights])

    @property
    def ratios(self) -> list[float]:
        pairs = zip(self.rates, self.peer_rates[self.peer_weights], strict=True)
        return [ours / theirs for ours, theirs in pairs]


def save(path: Path, setup: dict[str, object], rows: list[Row]) -> None:
    path.write_text(json.dumps({"setup": setup, "rows": [asdict(row) for row in rows]}, indent=1) + "\n")


def load(path: Path) -> list[Row]:
    return [Row(**row) for row in json.loads(path.read_bytes())["rows"]]


def markdown(rows: list[Row]) -> str:
    lines = [
        "| Work | Ballast | Tokens/s | Peer | Tokens/s | Ratio | Range | Share of the limit | Target |",
        "|---|---|--:|---|--:|--:|--:|--:|---|",
    ]
    lines += [
        f"| {row.work} | {row.weights} | {row.rate:.0f} | {row.peer_weights} | {row.peer_rate:.0f} "
        f"| **{median(row.ratios):.2f}** | {min(row.ratios):.2f}-{max(row.ratios):.2f} "
        f"| {median(row.shares_of_limit):.0%} | {row.target} |"
        for row in rows
    ]
    return "\n".join(lines)
