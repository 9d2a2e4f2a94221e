"""How well `map` leaves out what is not rock, on photos that no shipped model was trained on.

    python -m benchmarks.cover [--model NAME] [PART ...]

`benchmarks.model_accuracy` gives the other side: how much real rock is kept.

Half of KL5 is replaced by each kind of cover. Sky, grass, trees or soil change P21 by 0 to -1%; 49
to 50% of the image is found as cover, and the longest trace on the boundary is 11 to 23 px. For
stony soil, which holds some boulders, those figures are -4%, 44% and 64 px. For scree, which holds
a cliff of dirty ice, they are +2%, 40% and 128 px.

In seven drone photos of a park, 0.1% is taken for rock, and at most 0.6% of any one. They were not
trained on, but overlap photos that were.
"""

import cv2
import numpy as np
import shapely
import skimage.data

from benchmarks.yardstick import DATA, KL5, photo, row, run, scorer
from tests.files import CENTIMETRE_GRID, write_raster

PARK = DATA / "photos/brighton_beach/images"
# These show no shore. They overlap photos that were trained on, so the park itself is not new.
INLAND = (19, 20, 22, 23, 25, 27, 28)


def unseen_cover():
    backgrounds = DATA / "backgrounds"
    return {
        "sky": skimage.data.rocket()[:300, 345:440],
        "grass": photo(backgrounds / "vegetation/Ground037.jpg"),
        "trees": photo(PARK / "DJI_0023.JPG")[:, :1100],
        "soil": photo(backgrounds / "soil_scree/sandy_gravel_02.jpg"),
        "stony soil": photo(backgrounds / "soil_scree/rocks_ground_02.jpg"),
        "scree": photo(backgrounds / "not_rock/moraine_2.jpg")[150:],
    }


def half_covered(mapper, folder):
    rock = photo(KL5 / "ortho.tif")
    height, half = rock.shape[0], rock.shape[1] // 2
    bare = mapper(write_raster(folder / "half.tif", rock[:, :half]))
    boundary = shapely.LineString([CENTIMETRE_GRID @ (half, y) for y in (0, height)])
    for name, ground in unseen_cover().items():
        ground = cv2.copyMakeBorder(ground, 0, height, 0, half, cv2.BORDER_REFLECT)
        rock[:, half:] = ground[:height, : rock.shape[1] - half]
        result = mapper(write_raster(folder / "half.tif", rock))
        lines = scorer.read_lines(result["output"])
        near = shapely.intersection(lines, boundary.buffer(8 * CENTIMETRE_GRID.a))
        along = shapely.length(near).max(initial=0) / CENTIMETRE_GRID.a
        found = f"{result['p21'] / bare['p21'] - 1:+.0%}, with {result['cover_share']:.0%} cover"
        row(f"Half of KL5 under {name}: change in P21", found, "10%")
        row("... and the most of one trace within 8 px of the boundary", f"{along:.0f} px", "")


def park(mapper, folder):
    rock = [1 - mapper(PARK / f"DJI_{number:04}.JPG")["cover_share"] for number in INLAND]
    found = f"{np.mean(rock):.1%}, and at most {max(rock):.1%}"
    row("Drone photos of a park: share taken for rock", found, "10%")


if __name__ == "__main__":
    run(__doc__, [half_covered, park])
