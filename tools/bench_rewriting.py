"""The rewriting speed and peak memory of `tools/bench`, for whole processes."""

import os
import sys
import tempfile
import time
from pathlib import Path

from corpus_sets import Store
from project import TOOLS

# It has the corpus's largest modules.
SET = "hashcat"
MODULES = 3
MOST_REPEATS = 5


def cost(command: list[str | Path], must_succeed: bool) -> tuple[float, float]:
    """Return the seconds and the peak MB."""
    start, words = time.perf_counter(), [str(word) for word in command]
    quiet = [(os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)]
    _, status, usage = os.wait4(os.posix_spawn(words[0], words, os.environ, file_actions=quiet), 0)
    if status and must_succeed:
        sys.exit(f"{' '.join(words)} failed with status {os.waitstatus_to_exitcode(status)}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def table(tool: Path, store: Store, repeats: int) -> None:
    modules = sorted(store.provide(SET).rglob("*.spv"), key=lambda module: -module.stat().st_size)[:MODULES]
    print("\n| Module | MB | `spirv-san` | `spirv-opt --skip-validation` | `spirv-val` | Time, memory against `spirv-opt` |")
    print("|---" * 6 + "|")
    for module in modules:
        with tempfile.TemporaryDirectory() as scratch:
            output = Path(scratch, "out.spv")
            commands: dict[str, list[str | Path]] = {
                "san": [tool, module, "-o", output],
                "opt": [TOOLS / "bin/spirv-opt", "--skip-validation", module, "-o", output],
                "val": [TOOLS / "bin/spirv-val", module],
            }
            rounds = [
                [cost(command, must_succeed=name != "val") for name, command in commands.items()]
                for _ in range(min(repeats, MOST_REPEATS))
            ]
        san, opt, val = (min(column) for column in zip(*rounds, strict=True))
        costs = " | ".join(f"{seconds:.2f} s, {memory:.0f} MB" for seconds, memory in (san, opt, val))
        ratios = f"{san[0] / opt[0]:.2f}x, {san[1] / opt[1]:.2f}x"
        print(f"| {module.stem} | {module.stat().st_size / 1e6:.1f} | {costs} | {ratios} |", flush=True)
