"""How far cover and the way of sampling move the statistics.

    python benchmarks/sampling_accuracy.py [cover] [maps]

`maps` needs the geologists' trace maps in ../shared/data.

When bushes hide 35% of an outcrop, P21, mean length and spacing move by under 3%, and RQD from 90
to 87%. docs/products.md has the results of `maps`.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import shapely

from fracture_mapper import api
from tests.networks import simulate

MAPS = Path(__file__).resolve().parents[2] / "shared/data/trace_maps"
SIDE_M = 15


def cover(folder: Path) -> None:
    rng = np.random.default_rng(0)
    lines = np.concatenate([simulate(rng, SIDE_M, azimuth, 5, 0.25, 2) for azimuth in (30, 110)])
    for count in (0, 100, 300):
        centres = shapely.points(rng.uniform(0, SIDE_M, (count, 2)))
        bushes = shapely.buffer(centres, rng.uniform(0.1, 0.5, count))
        site = shapely.box(0, 0, SIDE_M, SIDE_M)
        result = api.analyse_lines(lines, area=site, cover=bushes, pixel_size=1)
        api.save(result, folder / f"{count}.gpkg")
        rqd = api.scanline(folder / f"{count}.gpkg", folder / f"{count} survey.gpkg")["rqd"]
        whole, spacing = result.summary, np.mean(result["sets"]["spacing_m"][:2])
        print(
            f"{count} bushes hide {whole['cover_share']:.0%}: P21 {whole['p21']:.2f}, mean length "
            f"{whole['mean_length_m']:.2f} m, spacing {spacing:.3f} m, RQD {rqd:.0f}%"
        )


def maps(folder: Path) -> None:
    for name in ("kb7", "kb11", "hastholmen", "pontrelli"):
        whole = api.analyse(MAPS / f"{name}.gpkg", folder / f"{name}.gpkg")
        survey = api.scanline(whole["output"], folder / f"{name} survey.gpkg")
        spacings = [
            f"{taped['spacing_m'] / true['spacing_m'] - 1:+.0%}"
            for true, taped in zip(whole["sets"], survey["sets"], strict=True)
            if true["set_id"]
        ]
        print(
            f"{name}: the circles' P21 is {survey['circle_p21'] / whole['p21'] - 1:+.0%} from the "
            f"area's, and the fan's spacings are {', '.join(spacings)} from those in sets"
        )


if __name__ == "__main__":
    for part in (cover, maps)[: 2 if MAPS.exists() else 1]:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))
