"""Draws fastest peer / lamina as SVG, from the JSON files of several runs of the side-by-side benchmark."""

import json
import math
import statistics
import sys
from collections import defaultdict
from pathlib import Path

LEFT, TOP, ROW, OCTAVE, LOWEST = 140, 44, 30, 76, -1
COLOURS = ("#2563eb", "#f59e0b")


def medians(paths):
    """The median ratio, by workload and then by number of threads."""
    ratios = defaultdict(lambda: defaultdict(list))
    for path in paths:
        run = json.loads(Path(path).read_text())
        for workload, ratio in run["speedup"].items():
            ratios[workload][run["threads"]].append(ratio)
    return {name: {threads: statistics.median(row[threads]) for threads in sorted(row)} for name, row in ratios.items()}


def position(ratio):
    return round(LEFT + OCTAVE * (math.log2(ratio) - LOWEST))


def text(x, y, words, anchor="start", colour="#222"):
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def chart(rows):
    highest = math.ceil(math.log2(max(ratio for row in rows.values() for ratio in row.values())))
    width, bottom = position(2**highest) + 50, TOP + ROW * len(rows)
    yield f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 24}" font-family="sans-serif" font-size="12">'
    yield '<rect width="100%" height="100%" fill="white"/>'
    yield text(LEFT, 18, "Time of the fastest peer / time of lamina")
    for index, threads in enumerate(next(iter(rows.values()))):
        yield text(LEFT + 80 * index, 35, f"■ {threads} thread{'s' * (threads > 1)}", colour=COLOURS[index % 2])
    for octave in range(LOWEST, highest + 1):
        x = position(2**octave)
        yield f'<path d="M{x} {TOP}V{bottom}" stroke="{"#222" if octave == 0 else "#ddd"}"/>'
        yield text(x, bottom + 16, f"{2**octave:g}×", "middle")
    for number, (workload, row) in enumerate(rows.items()):
        yield text(LEFT - 8, TOP + ROW * number + 19, workload, "end")
        for index, ratio in enumerate(row.values()):
            y = TOP + ROW * number + 4 + 12 * index
            start, end = sorted((position(1), position(ratio)))
            yield f'<rect x="{start}" y="{y}" width="{end - start}" height="10" fill="{COLOURS[index % 2]}"/>'
            yield text(end + 4, y + 10, f"{ratio:.2f}")
    yield "</svg>"


if __name__ == "__main__":
    print("\n".join(chart(medians(sys.argv[1:]))))
