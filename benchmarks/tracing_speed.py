"""Time and peak memory of `trace`, and of `analyse` with the image, which measures apertures.

    python -m benchmarks.tracing_speed [--scene sparse|dense|walls] [MEGAPIXELS ...]

`sparse` is a random network of about 12 m of trace per 10 square metres at 10 mm a pixel. `dense`
has ten times the traces, and 50 bushes in each megapixel. `walls` is real broken rock: nine photos
of rock walls, and what `detect` sees in them. The scene is mirrored up to size, and each
measurement runs in a process of its own.
"""

import argparse
import math
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import shapely

from benchmarks.commands import ROOT, peak_gigabytes
from fracture_mapper import api
from fracture_mapper.detection.maps import detect_array
from fracture_mapper.geometry.grid import Grid
from fracture_mapper.io.probability import CERTAIN, create_probability
from fracture_mapper.io.rasters import create_raster
from fracture_mapper.models.file import load_model
from tests.drawing import draw, fill, ray
from tests.files import CENTIMETRE_GRID, UTM

TILE = 2048
WALLS = ROOT.parent / "shared" / "data" / "validation" / "rock_walls" / "images"


def drawn(dense):
    """The probability's bands, the grey image, and the probability's provenance."""
    random, count = np.random.default_rng(0), 2500 if dense else 250
    lines = [
        ray(random.choice([20, 100, 150]) + random.normal(0, 8), 0, length, start)
        for length, start in zip(
            random.lognormal(5, 0.9, count), random.uniform(0, TILE, (count, 2)), strict=True
        )
    ]
    marks, cracks = (cv2.GaussianBlur(draw(lines, w, (TILE, TILE)), (0, 0), 1) for w in (4, 3))
    bushes = shapely.points(random.uniform(0, TILE, (210, 2)))
    cover = CERTAIN * fill(shapely.buffer(bushes, random.uniform(12, 40, 210)), (TILE, TILE))
    marks = np.minimum(marks, CERTAIN)
    bands = np.uint8([marks * (cover == 0), cover] if dense else [marks])
    rock = (190 - 0.55 * cracks + random.normal(0, 4, cracks.shape)).astype(np.uint8)
    return bands, rock, {}


def wall_photos():
    side = math.ceil(TILE / 3)
    photos = [
        cv2.imread(path, cv2.IMREAD_COLOR_RGB)[:side, :side] for path in sorted(WALLS.iterdir())
    ]
    return np.vstack([np.hstack(photos[first : first + 3]) for first in (0, 3, 6)])[:TILE, :TILE]


def write_wall_photos(path):
    with create_raster(path, Grid(TILE, TILE, CENTIMETRE_GRID, UTM), count=3, dtype="uint8") as out:
        out.write(wall_photos().transpose(2, 0, 1))
    return path


def walls():
    rgb = wall_photos()
    maps = detect_array(rgb, load_model("msem-light"), working_pixel=1)
    bands = np.uint8(np.round(CERTAIN * np.array([maps.fracture, maps.cover])))
    told = {"threshold": str(maps.threshold), "target": maps.target}
    return bands, cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), told


def write_scene(folder, megapixels, scene):
    bands, rock, told = walls() if scene == "walls" else drawn(scene == "dense")
    side = round(math.sqrt(megapixels) * 1000)
    grid = Grid(side, side, CENTIMETRE_GRID, UTM)
    with (
        create_probability(
            folder / "probability.tif", grid, told, {}, cover=len(bands) > 1
        ) as probability,
        create_raster(folder / "image.tif", grid, count=1, dtype="uint8", nodata=None) as image,
    ):
        for block in grid.blocks(TILE):
            down, right = (1 - 2 * (edge // TILE % 2) for edge in (block.row_off, block.col_off))
            for raster, pixels in ((probability, bands), (image, rock[None])):
                mirrored = pixels[:, ::down, ::right]
                raster.write(mirrored[:, : block.height, : block.width], window=block)


def trace(folder):
    return api.trace(folder / "probability.tif", folder / "traces.gpkg")["trace_count"]


def analyse(folder):
    result = api.analyse(folder / "traces.gpkg", folder / "result.gpkg", image=folder / "image.tif")
    return result["trace_count"]


def timed(task, *arguments):
    start, cpu = time.perf_counter(), time.process_time()
    result = task(*arguments)
    return result, time.perf_counter() - start, time.process_time() - cpu, peak_gigabytes()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=float, default=[100, 1000])
    parser.add_argument("--scene", choices=["sparse", "dense", "walls"], default="sparse")
    given = parser.parse_args()
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for size in given.sizes:
            with tempfile.TemporaryDirectory() as scratch:
                pool.submit(write_scene, Path(scratch), size, given.scene).result()
                for stage in (trace, analyse):
                    count, wall, cpu, peak = pool.submit(timed, stage, Path(scratch)).result()
                    print(
                        f"{stage.__name__}: {size:g} MP, {count} traces, {wall:.1f} s "
                        f"({size / wall:.0f} MP/s), {cpu:.1f} s of CPU, {peak:.2f} GB"
                    )
