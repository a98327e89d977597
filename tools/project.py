"""Where the scripts of this folder find the project and its programs."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = Path(os.environ.get("SPIRV_SAN_TOOLS", ROOT / ".tools")).resolve()


def release_build() -> Path:
    """Install the outside programs, build spirv-san, and return the executable."""
    subprocess.run([ROOT / "tools/setup"], check=True)
    return cargo_release_build()


def cargo_release_build() -> Path:
    """Build spirv-san, and return the executable."""
    command = ["cargo", "build", "--release", "--locked", "--message-format=json-render-diagnostics"]
    messages = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    return Path(next(filter(None, (json.loads(message).get("executable") for message in messages))))
