"""`doctor`: what is installed, which device will be used, and whether mapping really works."""

from __future__ import annotations

import platform
import subprocess  # nosec B404
import sys
import time
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import rasterio

from fracture_mapper import __version__
from fracture_mapper.commands.demo import SAMPLE
from fracture_mapper.commands.runner import run
from fracture_mapper.core.errors import DeviceError
from fracture_mapper.core.job import Job, Summary
from fracture_mapper.models.file import SHIPPED
from fracture_mapper.operations import OPERATIONS

_LIBRARIES = (
    "numpy",
    "scipy",
    "openvino",
    "onnx",
    "rasterio",
    "pyogrio",
    "pyproj",
    "shapely",
    "laspy",
    "pye57",
    "torch",
    "pycolmap",
)
# The optional libraries, which mapping on the CPU never loads, and what brings in all of each.
_EXTRAS = {"torch": "torchvision", "pycolmap": "pycolmap"}
# The sample's oldest joint set, as it was drawn.
_SAMPLE_AZIMUTH, _TOLERANCE = 70.0, 5.0


def doctor(job: Job, *, device: str) -> Summary:
    for library, module in _EXTRAS.items():
        if find_spec(module):
            job.progress(0, f"Loading {library}")
            _check_loads(library, module)
    began = time.monotonic()
    with TemporaryDirectory() as folder:
        given = {"image": SAMPLE, "output": Path(folder) / "sample.gpkg", "device": device}
        mapped = run(OPERATIONS["map"], given, on_progress=job.progress)
    for warning in mapped["warnings"]:  # such as why a GPU was given up
        job.warn(warning)
    azimuths = [found["azimuth_deg"] for found in mapped["sets"] if found["set_id"]]
    if not any(abs(azimuth - _SAMPLE_AZIMUTH) < _TOLERANCE for azimuth in azimuths):
        raise DeviceError(
            f"The self-test on {mapped['device']} did not find the sample's main joint set; "
            "install the engine again, or try --device cpu."
        )
    return {
        "version": __version__,
        "python": f"{platform.python_version()} at {sys.executable}",
        "system": platform.platform(),
        "libraries": {"gdal": rasterio.__gdal_version__}
        | {name: _version(name) for name in _LIBRARIES},
        "models": ", ".join(sorted(path.stem for path in SHIPPED.glob("*.onnx"))),
        "device": mapped["device"],
        "self_test": f"passed: {mapped['trace_count']} traces in {time.monotonic() - began:.1f} s",
    }


def _check_loads(library: str, module: str) -> None:
    """Each in a process of its own: on macOS the two cannot share one, and a bad one may crash."""
    ended = subprocess.run(  # nosec B603
        [sys.executable, "-P", "-c", f"import {module}"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
    )
    if ended.returncode:
        cause = ended.stderr.strip().rpartition("\n")[2].rstrip(".") or "it crashes"
        raise DeviceError(
            f"{library} is installed but cannot be loaded ({cause}); install the engine again, "
            "or without it."
        )


def _version(library: str) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return "not installed"
