"""The whole programs of `tools/bench`: what a user waits for, with empty caches and on the next run."""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import gpu_av
from bench_kernels import (
    CASES,
    GPU,
    LAVAPIPE,
    VULKAN_GPU,
    Command,
    c_program,
    cells,
    environment,
    sycl_program,
)
from corpus_sets import Store
from project import TOOLS

SOURCES = {source.stem: source for source in sorted([*CASES.glob("programs/*.*"), *CASES.glob("vulkan/*.*")])}
VULKAN_RUNTIMES = [LAVAPIPE, VULKAN_GPU]
RUN_OPTIONS = {"default": [], "all": ["--sanitize", "all"]}
GPU_AV = "gpu-av"
CHECKS = {name: f"`{' '.join(['run', *options])}`" for name, options in RUN_OPTIONS.items()} | {GPU_AV: "GPU-AV"}
PYTHON_PACKAGES = {
    "programs": ["opencv-python-headless==5.1.0.95", "pyopencl==2026.1.5"],
    "vulkan": ["ncnn==1.0.20261020", "wgpu==0.33.0"],
}
# These would lead a cache out of the folder that each round gets.
CACHE_VARIABLES = ["SPIRV_SAN_CACHE", "POCL_CACHE_DIR", "OPENCV_OPENCL_CACHE_DIR", "SYCL_CACHE_DIR", "MESA_SHADER_CACHE_DIR"]
MOST_REPEATS = 3
FOUND = 66


class Times(NamedTuple):
    """CPU seconds, of a program and of all the processes that it starts."""

    cold: float
    warm: float


class Failure(Exception):
    """A run whose time does not count."""


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def python_packages(store: Store, packages: list[str]) -> Path:
    def install(into: Path) -> None:
        subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--target", into, *packages], check=True)

    return store.once(store.folder / "python" / "-".join([sys.implementation.cache_tag, *packages]), install)


class Program:
    def __init__(self, source: Path, store: Store, runtime: str) -> None:
        self.env = environment(runtime, [TOOLS / "sycl/lib"] if source.suffix == ".cpp" else [])
        for variable in CACHE_VARIABLES:
            self.env.pop(variable, None)
        self.command: Command
        if source.suffix == ".py":
            self.env["PYTHONPATH"] = str(python_packages(store, PYTHON_PACKAGES[source.parent.name]))
            self.command = [sys.executable, source]
        else:
            build = sycl_program if source.suffix == ".cpp" else c_program
            self.command = [build(f"whole-{source.stem}", source)]
        # What the first run has printed. That one is plain, and all others must print the same.
        self.results: str | None = None

    def seconds(self, wrapper: Command, caches: Path, env: dict[str, str] | None = None) -> float:
        env = (env or self.env) | {"XDG_CACHE_HOME": str(caches), "CUDA_CACHE_PATH": str(caches / "nvidia")}
        start = cpu_seconds()
        done = subprocess.run([*wrapper, *self.command], env=env, capture_output=True, text=True, check=False)
        seconds = cpu_seconds() - start
        if done.returncode not in (0, FOUND):
            raise Failure(f"it ended with status {done.returncode}: {' '.join(done.stderr.split())[-400:]}")
        if self.results is None:
            self.results = done.stdout
        if gpu_av.own_output(done.stdout) != self.results:
            raise Failure("its results differ")
        return seconds

    def plain(self) -> Times:
        with tempfile.TemporaryDirectory() as caches:
            return Times(cold=self.seconds([], Path(caches)), warm=self.seconds([], Path(caches)))

    def under_gpu_av(self) -> Times:
        with tempfile.TemporaryDirectory() as folder:
            caches, log = Path(folder), Path(folder, "log")
            env = gpu_av.environment(log, self.env)
            times = Times(cold=self.seconds([], caches, env), warm=self.seconds([], caches, env))
            if not gpu_av.has_run(log):
                raise Failure("GPU-AV did not load")
            return times

    def checked(self, tool: Path, options: list[str]) -> Times:
        with tempfile.TemporaryDirectory() as caches:
            report = Path(caches, "report.json")
            seconds = []
            for _ in Times._fields:
                run: Command = [tool, "run", *options, "--format", "json", "--report", report, "--"]
                seconds.append(self.seconds(run, Path(caches)))
                # A finding takes over the exit status, which then no longer tells this.
                if unchecked := json.loads(report.read_text())["unchecked"]:
                    raise Failure(f"kernels ran unchecked: {unchecked}")
            return Times(*seconds)


def best(rounds: list[Times]) -> Times:
    return Times(cold=min(times.cold for times in rounds), warm=min(times.warm for times in rounds))


def measure(program: Program, tool: Path, checks: list[str], repeats: int) -> tuple[Times, list[float]]:
    """Return the plain times, and the cold and the warm ratio to them for each of `checks`."""
    plain_rounds = []
    checked_rounds: dict[str, list[Times]] = {name: [] for name in checks}
    for _ in range(min(repeats, MOST_REPEATS)):
        plain_rounds.append(program.plain())
        for name, rounds in checked_rounds.items():
            rounds.append(program.under_gpu_av() if name == GPU_AV else program.checked(tool, RUN_OPTIONS[name]))
    plain = best(plain_rounds)
    ratios = []
    for checked in map(best, checked_rounds.values()):
        ratios += [checked.cold / plain.cold, checked.warm / plain.warm]
    return plain, ratios


def table(tool: Path, store: Store, runtime: str, names: list[str], checks: list[str], repeats: int) -> bool:
    """Return whether every program was right."""
    is_vulkan = runtime in VULKAN_RUNTIMES
    checks = [name for name in checks if is_vulkan or name != GPU_AV]
    titles = [f"{CHECKS[name]}, {state}" for name in checks for state in Times._fields]
    print(f"\n| Whole program on {runtime} | Plain, cold, s | Plain, warm, s | {' | '.join(titles)} |")
    print("|---" * (len(titles) + 3) + "|")
    rows, all_right = [], True
    for name in (name for name in names if (SOURCES[name].parent.name == "vulkan") == is_vulkan):
        # DPC++ takes only Intel's devices.
        if SOURCES[name].suffix == ".cpp" and runtime in ("pocl", GPU):
            continue
        try:
            plain, ratios = measure(Program(SOURCES[name], store, runtime), tool.resolve(), checks, repeats)
        except Failure as failure:
            print(f"{name}, on {runtime}: {failure}", file=sys.stderr)
            all_right = False
            continue
        rows.append(ratios)
        print(f"| {name} | {plain.cold:.2f} | {plain.warm:.2f} | {cells([*ratios])} |", flush=True)
    for title, summary in (("Geometric mean", geometric_mean), ("Worst", max)):
        print(f"| {title} | | | {cells([summary(column) for column in zip(*rows, strict=True)])} |")
    return all_right
