"""Stops an install that cannot work, with the remedy, before pip fails on DGL with no explanation."""

import platform
import shutil
import sys
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface


class SupportedPlatforms(MetadataHookInterface):
    def update(self, metadata: "dict[str, Any]") -> None:
        if sys.platform not in ("linux", "darwin") or platform.machine() not in ("x86_64", "aarch64", "arm64"):
            sys.exit("hetprof needs 64-bit Linux or macOS, since DGL has no other wheels. On Windows, use WSL.")
        if sys.platform == "darwin" and platform.machine() == "x86_64":
            sys.exit(
                "hetprof does not run on Intel Macs, since torch has no wheels for them. "
                "On Apple silicon, use a Python built for arm64."
            )
        if platform.machine() == "aarch64" and not any(map(shutil.which, ("c++", "g++", "clang++"))):
            sys.exit(
                "On Linux for ARM, hetprof needs a C++ compiler, since sparse-dot-topn has no wheels there. "
                "Install one (Debian and Ubuntu: build-essential and python3-dev), and install again."
            )
        if sys.version_info[:2] not in ((3, 11), (3, 12)):
            sys.exit(
                "hetprof needs Python 3.11 or 3.12, since DGL has no later wheels. "
                "Make an environment with `uv venv --seed --python 3.12` or `conda create -n hetprof python=3.12`."
            )
