"""Which Python, and which build of PyTorch, this computer needs."""

from __future__ import annotations

import platform
import re
from collections.abc import Iterable
from typing import NamedTuple

PYTHON_VERSIONS = ">=3.11,<3.15"
SUPPORTED = (
    "Windows, macOS 14 or later on an Apple processor, and Linux with glibc 2.28 on x86-64 or 2.35 "
    "on Arm"
)
# Those of the pinned wheels. macOS 14 is Darwin 23, which no compatibility mode disguises.
_OLDEST_GLIBC = {"x86_64": (2, 28), "aarch64": (2, 35)}
_OLDEST_DARWIN = (23,)

CARD_QUERY = ("--query-gpu=compute_cap,driver_version,name", "--format=csv,noheader")


class Card(NamedTuple):
    capability: tuple[int, ...]
    driver: tuple[int, ...]
    name: str


class Build(NamedTuple):
    name: str
    oldest_driver: int  # NVIDIA's for that major version of CUDA
    generations: tuple[tuple[int, int], tuple[int, int]]  # the first and last compute capability


# The first that fits is taken. They are from PYTORCH_RELEASES_CODE_CC in torch/cuda/__init__.py.
# PyTorch 2.14 is the last to be built for CUDA 12.6, and so for a GTX 900 or 1000.
BUILDS = (Build("cu130", 580, ((7, 5), (12, 9))), Build("cu126", 525, ((5, 0), (9, 0))))
PYPI_BUILD = {"linux": "cu130"}  # elsewhere PyPI's has no CUDA


def python_request() -> str | None:
    """What to ask uv for, or None if there are no libraries for this computer.

    Left to itself, uv follows QGIS's architecture, which may be an emulated one.
    """
    system = platform.uname()
    if system.system == "Windows":
        target = "windows-x86_64-none"  # which Windows on Arm emulates, as it does for QGIS
    elif system.system == "Darwin":
        # Under Rosetta, only the kernel's name gives the real processor away.
        if "ARM64" not in system.version or _numbers(system.release) < _OLDEST_DARWIN:
            return None
        target = "macos-aarch64-none"
    else:
        library, version = platform.libc_ver()
        oldest = _OLDEST_GLIBC.get(system.machine)
        if library != "glibc" or not oldest or _numbers(version) < oldest:
            return None
        target = f"linux-{system.machine}-gnu"
    return f"cpython-{PYTHON_VERSIONS}-{target}"


def best_card(lines: Iterable[str]) -> Card | None:
    """The newest of the cards that nvidia-smi lists in answer to CARD_QUERY."""
    rows = (re.fullmatch(r"(\d+\.\d+), ([\d.]+), (.+)", line) for line in lines)
    cards = (Card(_numbers(row[1]), _numbers(row[2]), row[3]) for row in rows if row)
    return max(cards, default=None)


def cuda_build(card: Card) -> str | None:
    """The build that has kernels for a card and runs on its driver."""
    fitting = (build for build in _builds_for(card) if card.driver[0] >= build.oldest_driver)
    return next((build.name for build in fitting), None)


def why_no_gpu(card: Card | None) -> str:
    if not card:
        return "No NVIDIA GPU with a recent driver was found"
    if drivers := [build.oldest_driver for build in _builds_for(card)]:
        return f"The {card.name} needs version {min(drivers)} or later of NVIDIA's driver"
    return f"This version of PyTorch has no build for the {card.name}"


def _builds_for(card: Card) -> list[Build]:
    return [b for b in BUILDS if b.generations[0] <= card.capability <= b.generations[1]]


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", version))
