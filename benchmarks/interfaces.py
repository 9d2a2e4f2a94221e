"""Seconds for each command through qgis_process, the command line and the API, at two sizes.

    python benchmarks/interfaces.py [MEGAPIXELS ...]

The first two are cold starts. The API is timed in one process that has already used it once. Each
run has an empty cache. A cloud has a point for every four of the image's pixels, and the photos
together have half as many pixels.
"""

from __future__ import annotations

import os
import sys
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from benchmarks.commands import COMMAND, ROOT, machine, mirrored, sharp_image, timed
from benchmarks.face_ortho import write_cliff
from fracture_mapper import api
from tests.photos import Cliff

QGIS = ROOT / ".qgis" / "run"
CORNERS = "50,50 1000,150 1000,900 50,1000"
# Each command with its input, its output and any other options.
COMMANDS = (
    ("map", "image.tif", "map.gpkg", {}),
    ("detect", "image.tif", "probability.tif", {}),
    ("trace", "probability.tif", "traces.gpkg", {}),
    ("follow", "traces.gpkg", "followed.gpkg", {"image": "image.tif"}),
    ("analyse", "traces.gpkg", "analysed.gpkg", {}),
    ("intensity", "map.gpkg", "intensity.gpkg", {}),
    ("scanline", "map.gpkg", "scanline.gpkg", {}),
    (
        "kinematics",
        "map.gpkg",
        "modes.gpkg",
        {"slope": "60/180", "friction": 30, "joints": "45/185"},
    ),
    ("report", "map.gpkg", "report.html", {}),
    ("export", "map.gpkg", "traces.dxf", {}),
    ("reconstruct", "photos", "photos.laz", {"ortho": "photos.tif"}),
    ("face-ortho", "cloud.laz", "face.tif", {}),
    ("facets", "cloud.laz", "facets.gpkg", {}),
    ("rectify", "image.tif", "flat.tif", {"corners": CORNERS, "width": 9, "height": 9}),
    ("enhance", "image.tif", "enhanced.tif", {}),
    ("segments", "probability.tif", "segments.gpkg", {}),
    ("tips", "probability.tif", "tips.gpkg", {}),
)


def use_plugin(profiles: Path) -> None:
    plugins = profiles / "profiles" / "default" / "python" / "plugins"
    plugins.mkdir(parents=True)
    (plugins / "fracture_mapper").symlink_to(ROOT / "fracture_mapper")
    os.environ.update(
        QGIS_CUSTOM_CONFIG_PATH=str(profiles),
        QT_QPA_PLATFORM="offscreen",
        FRACTURE_MAPPER_PYTHON=sys.executable,
    )
    timed(QGIS, "qgis_process", "plugins", "enable", "fracture_mapper")


def start_afresh(inputs: set[Path]) -> None:
    for path in set(Path.cwd().iterdir()) - inputs:
        path.unlink()
    os.environ["FRACTURE_MAPPER_CACHE"] = mkdtemp(dir=Path.cwd().parent)


def write_inputs(folder: Path, megapixels: float) -> None:
    mirrored(folder / "image.tif", megapixels, sharp_image())
    write_cliff(folder / "cloud.laz", round(megapixels * 1e6 / 4))
    width = round((megapixels * 1e6 / 2 / 6 / 0.75) ** 0.5)
    Cliff().photograph(folder / "photos", across=3, rows=2, size=(width, width * 3 // 4))


def seconds(name: str, source: Path, output: Path, options: dict[str, object]) -> list[float]:
    flags = [part for key, value in options.items() for part in (f"--{key}", value)]
    inputs = set(Path.cwd().iterdir())
    start_afresh(inputs)
    shell = timed(COMMAND, name, source, "-o", output, *flags)
    values = {"input": source, "output": output, **options}
    pairs = [f"{key.upper()}={value}" for key, value in values.items()]
    start_afresh(inputs)
    qgis = timed(
        QGIS, "qgis_process", "run", f"fracturemapper:{name.replace('-', '')}", "--", *pairs
    )
    for _ in range(2):
        start_afresh(inputs)
        began = time.perf_counter()
        getattr(api, name.replace("-", "_"))(source, output, **options)
    return [qgis.seconds, shell.seconds, time.perf_counter() - began]


def main() -> None:
    if not QGIS.exists():
        print("Skipped: needs the QGIS that `make test` installs.")
        return
    print(machine())
    with TemporaryDirectory() as name:
        use_plugin(Path(name) / "qgis")
        for megapixels in map(float, sys.argv[1:] or (1.23, 12.3)):
            folder = Path(mkdtemp(dir=name))
            write_inputs(folder, megapixels)
            print("| Command | qgis_process | Command line | API |")
            for command, source, output, options in COMMANDS:
                with chdir(folder):
                    times = seconds(command, folder / source, folder / output, options)
                print(f"| {command} |", " | ".join(f"{t:.1f}" for t in times), "|", flush=True)


if __name__ == "__main__":
    main()
