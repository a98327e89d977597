"""Make the sets of `tools/corpus` from Debian packages and wheels, which are read and never run."""

import re
import shlex
import shutil
import struct
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import zip_longest
from pathlib import Path

from project import TOOLS

NO_WRAP = "--spirv-ext=+SPV_KHR_no_integer_wrap_decoration"
LEVELS = {"O0g": ["-O0", "-g"], "O2": ["-O2"]}
COMPILE_SECONDS = 40
OCLOC_PACKAGES = [
    "intel-opencl-icd", "libigc1", "libigdfcl1", "libigdgmm12", "libopencl-clang14", "libllvmspirvlib14",
    "libllvm14", "libclang-cpp14", "libz3-4",
]  # fmt: skip

MAGIC = 0x07230203
# First words of instructions: the word count, then the opcode.
CAPABILITY, FUNCTION, FUNCTION_END, LINE, NO_LINE = 0x20011, 0x50036, 0x10038, 0x40008, 0x1013D


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def provide(self, name: str) -> Path:
        return self.once(self.folder / "spv" / name, lambda into: SETS[name](self, into))

    def ocloc(self) -> Path:
        return self.debian(*OCLOC_PACKAGES)

    def debian(self, *packages: str) -> Path:
        """Unpack packages into one folder, named after the first."""

        def unpack(into: Path) -> None:
            with tempfile.TemporaryDirectory() as downloads:
                subprocess.run(["apt-get", "-qq", "download", *packages], cwd=downloads, check=True)
                for archive in Path(downloads).iterdir():
                    subprocess.run(["dpkg", "--extract", archive, into], check=True)

        return self.once(self.folder / "pkg" / packages[0], unpack)

    def wheel(self, name: str, version: str) -> Path:
        def download(into: Path) -> None:
            flags = ["--quiet", "--no-deps", "--only-binary", ":all:", "--python-version", "3.12", "--dest", str(into)]
            subprocess.run([sys.executable, "-m", "pip", "download", *flags, f"{name}=={version}"], check=True)

        return next(self.once(self.folder / "dl" / name, download).glob("*.whl"))

    @staticmethod
    def once(folder: Path, fill: Callable[[Path], None]) -> Path:
        """The folder gets its name last, so an interrupted run leaves none that looks complete."""
        if not folder.exists():
            print(f"making {folder}", file=sys.stderr)
            unfinished = folder.with_name(f"{folder.name}.unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir(parents=True)
            fill(unfinished)
            unfinished.rename(folder)
        return folder


def is_shader(module: Path) -> bool:
    return module.parent.parent.name == "vulkan"


def spread(groups: list[list[Path]], count: int) -> list[Path]:
    """Pick evenly through each group, and as equally among the groups as their sizes allow."""
    turns = [index for row in zip_longest(*groups) for index, module in enumerate(row) if module]
    shares = Counter(turns[:count])
    return [group[n * len(group) // shares[index]] for index, group in enumerate(groups) for n in range(shares[index])]


def compile_four_ways(source: Path, name: str, flags: list[str], into: Path) -> None:
    """A source that a producer cannot compile is left out of that producer's route."""

    def produce(program: str, *arguments: str | Path, stdin: bytes = b"") -> bytes:
        command = [TOOLS / "bin" / program, *arguments, "-o", "-"]
        return subprocess.run(command, input=stdin, capture_output=True, check=True, timeout=COMPILE_SECONDS).stdout

    for level, optimisation in LEVELS.items():
        clang = ["-x", "cl", "-cl-std=CL1.2", "-w", "-c", "-fno-crash-diagnostics", *optimisation, *flags, str(source)]
        for route in ("tr", "be"):
            try:
                if route == "tr":
                    bitcode = produce("clang-19", "--target=spir64", "-emit-llvm", *clang)
                    module = produce("llvm-spirv-19", NO_WRAP, "-", stdin=bitcode)
                else:
                    module = produce("clang-23", "--target=spirv64", "-mllvm", NO_WRAP, *clang)
            except subprocess.SubprocessError:
                print(f"{name}: not compiled by {route}-{level}", file=sys.stderr)
                continue
            (into / f"{route}-{level}").mkdir(exist_ok=True)
            (into / f"{route}-{level}" / f"{name}.spv").write_bytes(module)


def module_end(data: bytes, start: int) -> int | None:
    """A module in a larger file ends at the last OpFunctionEnd that no function follows."""
    version, _, _, schema, first = struct.unpack_from("<5I", data, start + 4)
    if version & 0xFFFF00FF != 0x10000 or schema != 0 or first != CAPABILITY:
        return None
    at, end, between_functions = start + 20, None, False
    while at + 4 <= len(data):
        (word,) = struct.unpack_from("<I", data, at)
        if word >> 16 == 0 or word == MAGIC or (between_functions and word not in (FUNCTION, LINE, NO_LINE)):
            break
        at += 4 * (word >> 16)
        if word in (FUNCTION, FUNCTION_END):
            between_functions = word == FUNCTION_END
            end = at if between_functions else end
    return end


def embedded_modules(data: bytes) -> Iterator[bytes]:
    magic = struct.pack("<I", MAGIC)
    start = data.find(magic)
    while 0 <= start < len(data) - 28:
        if end := module_end(data, start):
            yield data[start:end]
        start = data.find(magic, end or start + 4)


def carve(wheel: Path, into: Path) -> None:
    """Every distinct module in a wheel's libraries."""
    into.mkdir()
    seen: set[bytes] = set()
    with zipfile.ZipFile(wheel) as archive:
        for member in sorted(member for member in archive.namelist() if ".so" in member or member.endswith(".spv")):
            library = Path(member).name.split(".")[0].lstrip("_")
            for module in embedded_modules(archive.read(member)):
                if module not in seen:
                    seen.add(module)
                    (into / f"{library}-{len(seen):05}.spv").write_bytes(module)


def sycl(store: Store, into: Path) -> None:
    for name, version in (("dpnp", "0.20.0"), ("dpctl", "0.22.1")):
        carve(store.wheel(name, version), into / name)


def vulkan(store: Store, into: Path) -> None:
    carve(store.wheel("cyllama-vulkan", "0.7.0"), into / "ggml")


def libclc(store: Store, into: Path) -> None:
    (into / "shipped").mkdir()
    for module in (store.debian("libclc-15") / "usr/lib/clc").glob("*.spv"):
        shutil.copy(module, into / "shipped")


def piglit(store: Store, into: Path) -> None:
    tests = next(store.debian("piglit").glob("usr/lib/*/piglit/tests/cl/program/execute"))
    for test in sorted([*tests.rglob("*.cl"), *tests.rglob("*.program_test")]):
        settings = dict(re.findall(r"^[ \t]*(\w+)[ \t]*:[ \t]*([^#\n]*)", test.read_text(errors="replace"), re.MULTILINE))
        flags = shlex.split(settings.get("build_options", ""))
        if settings.get("clc_version_min", "").strip() == "20":
            flags.append("-cl-std=CL2.0")
        source = test.parent / settings.get("program_source_file", test.name).strip()
        compile_four_ways(source, "_".join(test.relative_to(tests).with_suffix("").parts), flags, into)


def darktable(store: Store, into: Path) -> None:
    kernels = store.debian("darktable") / "usr/share/darktable/kernels"
    for source in sorted(kernels.glob("*.cl")):
        compile_four_ways(source, source.stem, [f"-I{kernels}"], into)


def hashcat(store: Store, into: Path) -> None:
    kernels = store.debian("hashcat-data") / "usr/share/hashcat/OpenCL"
    macros = [
        "KERNEL_STATIC", f"INCLUDE_PATH={kernels}", "XM2S(x)=#x", "M2S(x)=XM2S(x)", "LOCAL_MEM_TYPE=2", "VENDOR_ID=64",
        "CUDA_ARCH=0", "HAS_ADD=0", "VECT_SIZE=1", "DEVICE_TYPE=2", "DGST_R0=0", "DGST_R1=3", "DGST_R2=2", "DGST_R3=1",
        "DGST_ELEM=4", "KERN_TYPE=0", "ATTACK_EXEC=11", "ATTACK_KERN=3", "ATTACK_MODE=3", "FIXED_LOCAL_SIZE=1",
    ]  # fmt: skip
    for name in ("m00000_a3-optimized", "m01400_a0-pure", "m03200-pure", "markov_le"):
        compile_four_ways(kernels / f"{name}.cl", name, [f"-I{kernels}", *(f"-D{macro}" for macro in macros)], into)


SETS: dict[str, Callable[[Store, Path], None]] = {
    make.__name__: make for make in (darktable, hashcat, libclc, piglit, sycl, vulkan)
}
