"""Draws the results of compare.py as an SVG bar chart.

./run python bench/plot.py results.json chart.svg
"""

import argparse
from html import escape
from itertools import groupby
from pathlib import Path
from statistics import median

import results
from results import Row

WIDTH = 760
MARGIN = 16
BARS_LEFT = 140
LONGEST_BAR = 500
BAR_HEIGHT = 11
ROW_HEIGHT = 31
TITLE_HEIGHT = 30

# The chart brings its own background, since a page's theme may differ from the system's.
STYLE = """
text{font:12px sans-serif;fill:#1f2328}.page{fill:#fff}.ours{fill:#1f6feb}.peer{fill:#9aa4af}
.rate{font-size:10px}.strong{font-size:13px;font-weight:bold}.right{text-anchor:end}
@media(prefers-color-scheme:dark){text{fill:#e6edf3}.page{fill:#0d1117}.ours{fill:#58a6ff}.peer{fill:#6e7681}}
"""


def text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" class="{style}">{escape(content)}</text>'


def bar(x: float, y: float, length: float, style: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{length:.0f}" height="{BAR_HEIGHT}" class="{style}"/>'


def legend(model: str, top: int) -> list[str]:
    parts = [text(MARGIN, top + BAR_HEIGHT, f"{model}, tokens a second", "strong")]
    for left, name, style in ((WIDTH - 210, "Ballast", "ours"), (WIDTH - 120, "ik_llama.cpp", "peer")):
        parts += [bar(left, top + 1, 18, style), text(left + 24, top + BAR_HEIGHT, name)]
    return parts


def pair_of_bars(row: Row, top: int, scale: float) -> list[str]:
    middle = top + BAR_HEIGHT + 4
    parts = [
        text(MARGIN, middle, f"{row.weights} / {row.peer_weights}"),
        text(WIDTH - MARGIN, middle, f"{median(row.ratios):.2f}×", "strong right"),
    ]
    for y, rate, style in ((top, row.rate, "ours"), (top + BAR_HEIGHT + 1, row.peer_rate, "peer")):
        parts.append(bar(BARS_LEFT, y, rate * scale, style))
        parts.append(text(BARS_LEFT + rate * scale + 5, y + BAR_HEIGHT - 2, f"{rate:.0f}", "rate"))
    return parts


def chart(rows: list[Row]) -> str:
    """Each kind of work has a scale of its own."""
    parts = []
    top = MARGIN
    for model, rows_of_model in groupby(rows, lambda row: row.model):
        parts += legend(model, top)
        top += BAR_HEIGHT + MARGIN // 2
        for work, rows_of_work in groupby(rows_of_model, lambda row: row.work):
            panel = list(rows_of_work)
            scale = LONGEST_BAR / max(max(row.rate, row.peer_rate) for row in panel)
            top += TITLE_HEIGHT
            parts.append(text(MARGIN, top - 9, work, "strong"))
            for row in panel:
                parts += pair_of_bars(row, top, scale)
                top += ROW_HEIGHT
        top += MARGIN
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" viewBox="0 0 {WIDTH} {top}">'
        f'<style>{STYLE}</style><rect width="100%" height="100%" rx="6" class="page"/>'
    )
    return "\n".join([head, *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("results", type=Path)
    parser.add_argument("chart", type=Path)
    arguments = parser.parse_args()
    arguments.chart.write_text(chart(results.load(arguments.results)), encoding="utf-8")


if __name__ == "__main__":
    main()
