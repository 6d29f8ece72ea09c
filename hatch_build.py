"""Stops an install that cannot work, with the remedy, before pip fails on DGL with no explanation."""

import platform
import sys
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface


class SupportedPlatforms(MetadataHookInterface):
    def update(self, metadata: "dict[str, Any]") -> None:
        if sys.platform not in ("linux", "darwin") or platform.machine() not in ("x86_64", "aarch64", "arm64"):
            sys.exit("hetprof needs 64-bit Linux or macOS, since DGL has no other wheels. On Windows, use WSL.")
        if sys.version_info[:2] not in ((3, 11), (3, 12)):
            sys.exit(
                "hetprof needs Python 3.11 or 3.12, since DGL has no later wheels. "
                "Make an environment with `uv venv --seed --python 3.12` or `conda create -n hetprof python=3.12`."
            )
