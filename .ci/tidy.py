"""Runs clang-tidy on every source of a build, many sources at a time.

clang-tidy spends most of its time on the headers that every source includes. So the sources of a folder are
joined into one file and checked together. Joining can make names clash, so a source that draws a complaint is
checked again apart from the others.
"""

import argparse
import bisect
import itertools
import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from pathlib import Path

BATCH_SIZE = 24
OPENMP_HEADERS = "/usr/lib/llvm-19/lib/clang/19/include"  # Debian installs one OpenMP, and the sanitizers need 19's.
COMPILE_ERROR = "[clang-diagnostic-error]"
WHEN_JOINED = "-readability-duplicate-include"


@dataclass(frozen=True)
class Batch:
    build: Path
    config: Path
    checks: str
    flags: tuple[str, ...]
    sources: tuple[Path, ...]

    def of(self, sources):
        return replace(self, sources=tuple(sources))


def flags_of(entry):
    """The compiler's arguments, less its input and output. Warnings are the compiler's business."""
    words = shlex.split(entry["command"])[1:]
    output = words.index("-o")
    del words[output : output + 2]
    return tuple(word for word in words if word not in ("-c", entry["file"]) and not word.startswith("-W"))


def plan(build, wanted, checks):
    # A source that is built for several instruction sets keeps only its last entry.
    database = json.loads((build / "compile_commands.json").read_text())
    entries = {Path(entry["file"]).resolve(): entry for entry in database}
    groups = defaultdict(list)
    for source, entry in sorted(entries.items()):
        if source.suffix != ".cpp" or not source.exists() or (wanted and source not in wanted):
            continue
        config = next(folder / ".clang-tidy" for folder in source.parents if (folder / ".clang-tidy").exists())
        program = source if re.search(r"^(int main|void\* operator new)\(", source.read_text(), re.MULTILINE) else None
        groups[config, flags_of(entry), program or source.parent].append(source)
    return [
        Batch(build, config, checks, flags, tuple(sources[start : start + BATCH_SIZE]))
        for (config, flags, _), sources in groups.items()
        for start in range(0, len(sources), BATCH_SIZE)
    ]


def tidy(batch, path, checks=""):
    """What clang-tidy has to say against a file; nothing if it passes."""
    folders = [f"-iquote{folder}" for folder in {source.parent for source in batch.sources}]
    command = ["clang-tidy-22", "--quiet", f"--config-file={batch.config}", f"--checks={batch.checks},{checks}"]
    command += [str(path), "--", *batch.flags, *folders, f"-idirafter{OPENMP_HEADERS}", "-ferror-limit=0"]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    return "" if result.returncode == 0 else result.stdout or f"clang-tidy failed on {path}\n"


def text_to_join(source, number):
    """Unit tests reuse names, so what follows their includes gets a namespace, unless it opens lamina's. No line moves."""
    lines = source.read_text().split("\n")
    if source.name.endswith("_test.cpp") and not any(line.startswith("namespace lamina") for line in lines):
        last_include = max(index for index, line in enumerate(lines) if line.startswith("#include"))
        start = lines.index("", last_include)
        lines[start] = f"namespace source_{number} {{  // NOLINT"
        lines[-1] = "}"
    return "\n".join(lines) + "\n"


def tidy_joined(batch):
    """The complaints against the joined sources, and the sources that they point into. Compile errors hide the rest."""
    texts = [text_to_join(source, number) for number, source in enumerate(batch.sources)]
    last_lines = list(itertools.accumulate(text.count("\n") for text in texts))
    with tempfile.NamedTemporaryFile("w", suffix=".cpp", dir=batch.build) as joined:
        joined.write("".join(texts))
        joined.flush()
        complaints = tidy(batch, joined.name, WHEN_JOINED)
    kind = COMPILE_ERROR if COMPILE_ERROR in complaints else ""
    suspects = set()

    def relocate(match):
        index = bisect.bisect_left(last_lines, int(match["line"]))
        if match["rest"].endswith("error") and kind in match["text"]:
            suspects.add(batch.sources[index])
        return f"{batch.sources[index]}:{int(match['line']) - ([0] + last_lines)[index]}{match['rest']}{match['text']}"

    location = rf"{re.escape(joined.name)}:(?P<line>\d+)(?P<rest>:\d+: \w+)(?P<text>.*)"
    return re.sub(location, relocate, complaints), sorted(suspects)


def check(batch):
    """Returns the findings that stand, and the batches that are still to be checked."""
    if len(batch.sources) == 1:
        return tidy(batch, batch.sources[0]), []

    complaints, suspects = tidy_joined(batch)
    if COMPILE_ERROR in complaints:
        cause = next(line for line in complaints.splitlines() if COMPILE_ERROR in line)
        print(f"checking apart, which is slower, after: {cause}", file=sys.stderr)
        clashing = suspects if 0 < len(suspects) < len(batch.sources) else batch.sources[::2]
        return "", [batch.of(clashing), batch.of(source for source in batch.sources if source not in clashing)]
    if not suspects or re.search(r"\.hpp:\d+:\d+: error:", complaints):  # Findings in headers stand as they are.
        return complaints, []
    return "", [batch.of([source]) for source in suspects]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--checks", default="", help="to add to those of .clang-tidy, or take from them")
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("sources", type=Path, nargs="*", help="by default, all")
    arguments = parser.parse_args()

    batches = plan(arguments.build.resolve(), {source.resolve() for source in arguments.sources}, arguments.checks)
    batches.sort(key=lambda batch: -len(batch.sources))
    failed = False
    with ThreadPoolExecutor(arguments.jobs) as pool:
        running = {pool.submit(check, batch) for batch in batches}
        while running:
            done, running = wait(running, return_when=FIRST_COMPLETED)
            for findings, rest in (future.result() for future in done):
                print(findings, end="", flush=True)
                failed = failed or bool(findings)
                running |= {pool.submit(check, batch) for batch in rest}
    count = sum(len(batch.sources) for batch in batches)
    print(f"clang-tidy: {count} sources checked, {'with findings' if failed else 'all clean'}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
