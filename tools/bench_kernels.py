"""The kernel times of `tools/bench`."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean

from bench_sizes import GPU_LAUNCHES
from corpus_sets import Store
from project import ROOT, TOOLS

CASES = ROOT / "spirv-fixtures/bench"
BUILT = TOOLS / "bench"
ROUTINES = ["gemm", "gemv"]
NAMES = [*sorted(case.stem for case in CASES.glob("*.cl")), *ROUTINES, "sycl"]
# These run only if they are named. CUDA has no counterpart of them.
IMAGE_KERNELS = ["image"]
# Not every device has subgroups, so these run only on request, and only as source.
SUBGROUP_NAMES = sorted(case.stem for case in CASES.glob("subgroups/*.cl"))
MODES = {
    "run": "`run`",
    "no-proofs": "`run --no-proofs`",
    "print": "`--on-error print`",
    "emulate": "`--abort emulate`",
    "thread": "`run --sanitize thread`",
    "concurrency": "`run --sanitize concurrency`",
    "non-finite": "`run --sanitize non-finite`",
    "unsigned": "`run --sanitize unsigned-integer-overflow`",
    "oclgrind": "Oclgrind",
    "asan": "DPC++ ASan",
    "memcheck": "compute-sanitizer's memcheck",
    "compiled-memcheck": "The same, compiled in",
    "racecheck": "Its racecheck",
}
GPU = "nvidia"
LAVAPIPE, VULKAN_GPU = "lavapipe", "vulkan-gpu"
CPU_PEERS = ["oclgrind", "asan"]
GPU_PEERS = ["memcheck", "compiled-memcheck", "racecheck"]
RUN_OPTIONS = {
    "run": [],
    "no-proofs": ["--no-proofs"],
    "thread": ["--sanitize", "thread"],
    "concurrency": ["--sanitize", "concurrency"],
    "non-finite": ["--sanitize", "non-finite"],
    "unsigned": ["--sanitize", "unsigned-integer-overflow"],
}
# Their hashes wrap on purpose, which `unsigned` would report.
WRAPPING_KERNELS = ["histogram"]
REWRITE_OPTIONS = {"print": ["--on-error", "print"], "emulate": ["--abort", "emulate"]}
DRIVERS = {"pocl": "pocl", "intel": "intel-cpu", GPU: "nvidia"}
LIBRARIES = "usr/lib/x86_64-linux-gnu"
OCLGRIND = ["oclgrind", "liboclgrind-21.10", "libllvm14", "libz3-4", "libclang-common-14-dev"]
# Oclgrind and racecheck, and the plain kernel beside each, run this fraction of the groups.
SLOW_PEERS_SHARE = 16
PEER_SECONDS = 14
# A mode sits out the remaining rounds once it has had this long.
ENOUGH_MILLISECONDS = 3000

Command = Sequence[str | Path]


class Timed:
    """A program that speaks as spirv-fixtures/bench/hosts/timed.h describes."""

    def __init__(self, stack: ExitStack, command: Command, env: dict[str, str]) -> None:
        self.log = stack.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        pipe = subprocess.PIPE
        process = subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, stderr=self.log, bufsize=0)
        self.process = stack.enter_context(process)
        self.checksum = self.answer()
        self.times: list[float] = []

    def answer(self) -> bytes:
        assert self.process.stdout
        return bytes(self.process.stdout.readline())

    def round(self) -> None:
        assert self.process.stdin
        if self.checksum and sum(self.times) < ENOUGH_MILLISECONDS:
            self.process.stdin.write(b"\n")
            if answer := self.answer():
                self.times.append(float(answer))
            else:
                self.checksum = b""

    def complaint(self) -> str | None:
        """End the program. `run` fails it for a finding, and for a kernel that ran unchecked."""
        self.process.communicate()
        self.log.seek(0)
        log = self.log.read()
        return " ".join(log.split())[-400:] or "it failed" if self.process.returncode or "unchecked" in log else None


class Bench:
    def __init__(self, tool: Path, store: Store, runtime: str, repeats: int) -> None:
        self.tool, self.store, self.runtime, self.repeats = tool, store, runtime, repeats
        self.all_right = True

    def table(self, names: list[str], modes: list[str]) -> bool:
        """Return whether every run but a peer's was right."""
        modes = [mode for mode in modes if mode not in (CPU_PEERS if self.runtime == GPU else GPU_PEERS)]
        print(f"\n| On {self.runtime} | Plain, ms | {' | '.join(MODES[mode] for mode in modes)} |")
        print("|---" * (len(modes) + 2) + "|")
        columns: dict[str, list[float]] = {mode: [] for mode in modes}
        # DPC++ does not take PoCL's device.
        for name in (name for name in names if name != "sycl" or self.runtime == "intel"):
            with tempfile.TemporaryDirectory() as scratch:
                plain, ratios = self.measure(name, modes, Path(scratch))
            for mode, ratio in ratios.items():
                columns[mode].append(ratio)
            print(f"| {name} | {f'{plain:.{2 if plain < 10 else 1}f}' if plain else ''} | {cells([ratios.get(m) for m in modes])} |", flush=True)
        for title, summary in (("Geometric mean", geometric_mean), ("Worst", max)):
            print(f"| {title} | | {cells([summary(column) if column else None for column in columns.values()])} |")
        return self.all_right

    def measure(self, name: str, modes: list[str], scratch: Path) -> tuple[float | None, dict[str, float]]:
        commands: dict[str, Command] = {}
        libraries: list[Path] = []
        if name == "sycl":
            libraries = [TOOLS / "sycl/lib"]
            commands["source"] = [sycl_program("sycl", CASES / "hosts/sycl.cpp")]
        elif name in ROUTINES:
            libraries = [self.store.debian("libclblast1") / LIBRARIES]
            commands["source"] = [host("clblast", libraries[0] / "libclblast.so.1"), name]
        elif name in SUBGROUP_NAMES:
            source = CASES / f"subgroups/{name}.cl"
            commands["source"] = [host("case"), source, *launch_of(source)]
        else:
            commands = self.case(CASES / ("images" if name in IMAGE_KERNELS else "") / f"{name}.cl", modes, scratch)
        if name in WRAPPING_KERNELS:
            modes = [mode for mode in modes if mode != "unsigned"]
        for mode in RUN_OPTIONS.keys() & modes:
            commands[mode] = [self.tool, "run", *RUN_OPTIONS[mode], "--", *commands["source"]]
        plain, ratios = self.compare(name, commands, libraries)
        if "oclgrind" in modes and "module" in commands:
            ratios |= self.oclgrind(name, commands["source"])
        if "asan" in modes and name == "sycl" and self.runtime == "intel":
            # It needs the older release of the runtime that comes with the compiler.
            asan = sycl_program("sycl-asan", CASES / "hosts/sycl.cpp", "-Xarch_device", "-fsanitize=address")
            own = Bench(self.tool, self.store, "sycl", self.repeats)
            ratios |= own.compare(name, {"source": commands["source"], "asan": [asan]}, [])[1]
        for peer in GPU_PEERS:
            if peer in modes and name not in ROUTINES + IMAGE_KERNELS:
                ratios |= self.compute_sanitizer(name, peer, commands["source"], scratch)
        return plain, ratios

    def compare(
        self, name: str, commands: dict[str, Command], libraries: list[Path]
    ) -> tuple[float | None, dict[str, float]]:
        """Return the plain time, and each other command's ratio to it."""
        env = environment(self.runtime, libraries)
        with ExitStack() as stack:
            programs = {mode: Timed(stack, command, env) for mode, command in commands.items()}
            for _ in range(self.repeats):
                for program in programs.values():
                    program.round()
            plain_sums = {programs[mode].checksum for mode in ("source", "module") if mode in programs}
            best = {}
            for mode, program in programs.items():
                problem = program.complaint() or (None if program.checksum in plain_sums else "its results differ")
                if problem:
                    print(f"{name}, {mode}, on {self.runtime}: {problem}", file=sys.stderr)
                    self.all_right &= mode in CPU_PEERS + GPU_PEERS
                else:
                    best[mode] = min(program.times)
        plain = min((best.pop(mode) for mode in ("source", "module") if mode in best), default=None)
        return plain, {mode: time / plain for mode, time in best.items() if plain}

    def case(self, source: Path, modes: list[str], scratch: Path) -> dict[str, Command]:
        launch = launch_of(source)
        module = scratch / "plain.spv"
        compile_module(source, module)
        files = {"source": source}
        if self.runtime == GPU:
            size, *arguments = GPU_LAUNCHES.get(source.stem, [launch[1], *launch[3:]])
            launch = [launch[0], size, launch[2], *arguments]
        else:
            files["module"] = module
        for mode in REWRITE_OPTIONS.keys() & modes:
            files[mode] = scratch / f"{mode}.{'cl' if self.runtime == GPU else 'spv'}"
            options = [*REWRITE_OPTIONS[mode], "--driver", DRIVERS[self.runtime]]
            if source.stem in IMAGE_KERNELS:
                options += ["--sanitize", "undefined,image-bounds"]
            subprocess.run([self.tool, module, *options, "-o", files[mode]], check=True)
        return {mode: [host("case"), file, *launch] for mode, file in files.items()}

    def compute_sanitizer(self, name: str, peer: str, case: Command, scratch: Path) -> dict[str, float]:
        """Its figure is over the time of the same kernel in CUDA."""
        source, flags = CASES / "hosts/cuda.cu", ["-O2", "-arch=native"]
        launch = (with_fewer_groups(case) if peer == "racecheck" else case)[1:]
        plain = checked = compiled("cuda", "nvcc", source, flags)
        if peer == "compiled-memcheck":
            checked = compiled("cuda-memcheck", "nvcc", source, [*flags, "--sanitize", "memcheck"])
        sanitizer: Command = ["compute-sanitizer", "--tool", peer.removeprefix("compiled-"), "--log-file", scratch / "log"]
        commands: dict[str, Command] = {
            "source": [plain, *launch],
            peer: ["timeout", str(PEER_SECONDS), *sanitizer, checked, *launch],
        }
        return self.compare(name, commands, [])[1]

    def oclgrind(self, name: str, full: Command) -> dict[str, float]:
        root = self.store.debian(*OCLGRIND)
        reduced = with_fewer_groups(full)
        # Its launcher looks for its library at a fixed place.
        preload = f"LD_PRELOAD={next(root.rglob('liboclgrind-rt.so'))}"
        headers = f"OCLGRIND_BUILD_OPTIONS=-I{next(root.rglob('opencl-c-base.h')).parent}"
        pch = f"OCLGRIND_PCH_DIR={next(root.rglob('*.pch')).parent}"
        commands: dict[str, Command] = {"source": reduced, "oclgrind": ["env", preload, headers, pch, *reduced]}
        return self.compare(name, commands, [root / LIBRARIES, *{path.parent for path in root.rglob("liboclgrind*.so*")}])[1]


def environment(runtime: str, libraries: list[Path]) -> dict[str, str]:
    env = os.environ | {"PATH": f"{TOOLS / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    if runtime == LAVAPIPE:
        # ncnn would bypass the loader under `VK_DRIVER_FILES`.
        env["VK_ADD_DRIVER_FILES"] = str(TOOLS / "vulkan/share/vulkan/icd.d/lvp_icd.x86_64.json")
        env["VK_LOADER_DRIVERS_SELECT"] = "lvp_*"
        libraries = [TOOLS / "vulkan/lib", *libraries]
    elif runtime in (GPU, VULKAN_GPU):
        libraries = [*libraries, *map(Path, filter(None, env.get("LD_LIBRARY_PATH", "").split(os.pathsep)))]
    else:
        env["OCL_ICD_VENDORS"] = str(TOOLS / runtime / "etc/OpenCL/vendors")
        libraries = [TOOLS / runtime / "lib", *libraries]
    env["LD_LIBRARY_PATH"] = os.pathsep.join(map(str, libraries))
    return env


def sycl_program(name: str, source: Path, *flags: str) -> Path:
    subprocess.run([ROOT / "tools/setup", "sycl"], check=True)
    usual = ["-fsycl", "-O2", "-g", "--gcc-toolchain=/usr", "--sysroot=/"]
    return compiled(name, TOOLS / "sycl/bin/icpx", source, [*usual, *flags])


def host(name: str, *libraries: Path) -> Path:
    return c_program(name, CASES / f"hosts/{name}.c", *libraries)


def c_program(name: str, source: Path, *libraries: Path) -> Path:
    pocl = TOOLS / "pocl"
    flags: Command = ["-O2", f"-I{pocl / 'include'}", *libraries, pocl / "lib/libOpenCL.so.1"]
    return compiled(name, "cc", source, flags)


def compiled(name: str, compiler: str | Path, source: Path, flags: Command) -> Path:
    BUILT.mkdir(exist_ok=True)
    executable, stamp = BUILT / name, BUILT / f"{name}.source"
    parts = [source, CASES / "hosts/timed.h", ROOT / "tests/run/hosts/host.h"]
    text = "".join(part.read_text() for part in parts) + str(flags)
    if not stamp.exists() or stamp.read_text() != text:
        subprocess.run([compiler, source, *flags, "-o", executable], check=True)
        stamp.write_text(text)
    return executable


def launch_of(source: Path) -> list[str]:
    return re.findall(r"^// (?:kernel|global|local|arg): (.+)$", source.read_text(), re.MULTILINE)


def compile_module(source: Path, module: Path) -> None:
    bitcode = module.with_suffix(".bc")
    flags = ["--target=spir64", "-emit-llvm", "-O2", "-cl-std=CL1.2", "-c"]
    subprocess.run([TOOLS / "bin/clang-19", *flags, source, "-o", bitcode], check=True)
    subprocess.run([TOOLS / "bin/llvm-spirv-19", "--spirv-max-version=1.4", bitcode, "-o", module], check=True)


def with_fewer_groups(case: Command) -> Command:
    *others, last = str(case[3]).split()
    group = int(str(case[4]).split()[-1])
    fewer = max(int(last) // group // SLOW_PEERS_SHARE, 1) * group
    return [*case[:3], " ".join([*others, str(fewer)]), *case[4:]]


def cells(ratios: list[float | None]) -> str:
    return " | ".join("" if ratio is None else f"{ratio:,.{2 if ratio < 10 else 0}f}x" for ratio in ratios)
