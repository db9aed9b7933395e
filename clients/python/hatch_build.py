"""Generates `retake.v1` from the protos whenever the package is built."""

import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The public API, and all that it imports.
FILES = [
    "diff",
    "event",
    "forge",
    "job",
    "plan",
    "result",
    "run",
    "run_service",
    "stats",
    "subagent",
]


class GenerateStubs(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        if (root / "PKG-INFO").exists():
            return  # A source distribution has its stubs already.
        stubs = root / "src/retake/v1"
        shutil.rmtree(stubs, ignore_errors=True)
        self.protoc(["python", "mypy"], FILES)
        self.protoc(["grpc_python", "mypy_grpc"], ["run_service"])
        (stubs / "__init__.py").touch()

    def protoc(self, outputs: list[str], files: list[str]) -> None:
        command = [sys.executable, "-m", "grpc_tools.protoc", "--proto_path=../../proto"]
        command += [f"--{output}_out=src" for output in outputs]
        command += [f"retake/v1/{file}.proto" for file in files]
        subprocess.run(command, cwd=self.root, check=True)
