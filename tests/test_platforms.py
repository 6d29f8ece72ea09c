"""An install that cannot work stops with the remedy."""

import platform
import shutil
import sys

import pytest

from hatch_build import SupportedPlatforms


@pytest.mark.parametrize(
    ("system", "machine", "message"),
    [("darwin", "x86_64", "Intel Macs"), ("linux", "aarch64", r"C\+\+ compiler"), ("win32", "AMD64", "WSL")],
)
def test_a_platform_without_wheels_is_named(system, machine, message, monkeypatch):
    monkeypatch.setattr(sys, "platform", system)
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.setattr(shutil, "which", lambda _: None)
    with pytest.raises(SystemExit, match=message):
        SupportedPlatforms(".", {}).update({})
