"""How well `map` finds fractures with default settings, beside the project's targets.

    python -m benchmarks.model_accuracy [--model NAME] [PART ...]

It needs the labelled images and the scorer in ../shared.

docs/model-card.md has the scores on labelled images. These are the other checks, for `msem-light`.
Plain rock gets no traces. On drawn joints 10 to 40 px apart, the worst error is 0.7% in P21 and
0.6 points in RQD (goals: 10% and 5). With KL5 and Bingie enlarged up to four times, turned by 90°,
flipped, reprojected or retiled, the worst change is 6% in P21 and 13% in mean length (goals: 10%
and 20%). One trace follows 100% of Granite Dells's 100 px joint (goal: 80%). Granite Dells,
Parmelan and the cliff photo were trained on.
"""

from unittest.mock import patch

import cv2
import numpy as np
import rasterio
import shapely
from rasterio import Affine
from rasterio.warp import Resampling, calculate_default_transform, reproject

from benchmarks.yardstick import DATA, KL5, drawn_joints, pairs, photo, row, run, scorer
from fracture_mapper import api
from fracture_mapper.models import cpu
from tests.files import CENTIMETRE_GRID, UTM, write_raster
from tests.networks import write_shapes

# Down the middle of the open joint across granite_dells.tif, in pixels. Model-labelled.
MASTER_JOINT = [(870, 1230), (1140, 1375), (1420, 1510), (1700, 1700), (1950, 1875), (2170, 2040)]


def scores(mapper, labelled, counter):
    """The scorer's counts for each image, and the share of each that was kept as rock."""
    counts, kept = [], []
    for image, label in labelled:
        result = mapper(image)
        counts.append(counter(scorer.read_lines(result["output"]), image, label))
        kept.append(1 - result["cover_share"])
    return counts, kept


def f1_text(counts):
    return "{2:.3f} ({0:.2f} / {1:.2f})".format(*scorer.precision_recall_f1(sum(counts)))


def walls(mapper, folder):
    def aligned(*result):
        return scorer.aligned_counts(*scorer.drawn(*result))

    counts, kept = scores(mapper, pairs("rock_walls"), aligned)
    *_, ratio, rank = scorer.dense_scores(counts)
    row("rock_walls: aligned F1 (precision / recall)", f1_text(counts), "0.54")
    row("rock_walls: mapped over traced length", f"{ratio:.2f}", "0.75 to 1.3")
    row("rock_walls: rank correlation of intensity", f"{rank:.2f}", "0.6")
    row("rock_walls: least of a wall kept as rock", f"{min(kept):.0%}", "85%")


def kl5(mapper, folder):
    result = mapper(KL5 / "ortho.tif")
    lines, reference = (
        scorer.read_lines(path) for path in (result["output"], KL5 / "reference.gpkg")
    )
    counts = scorer.found_counts(lines, KL5 / "ortho.tif", KL5 / "label.png")
    row("KL5: trace F1", f1_text([counts]), "0.92")
    row("KL5: largest cluster", f"{result['largest_cluster_share']:.0%}", "80%")
    row("KL5: traces whole", f"{scorer.whole_share(lines, reference, 0.06):.0%}", "75%")
    row("KL5: kept as rock", f"{1 - result['cover_share']:.0%}", "95%")


def rounding(mapper, folder):
    """What 8 bits and bfloat16 cost."""

    def f1s():
        images = [(KL5 / "ortho.tif", KL5 / "label.png")], pairs("rock_walls")
        return [f1_text(scores(mapper, each, scorer.found_counts)[0]) for each in images]

    usual, core = f1s(), cpu.openvino.Core()
    core.set_property("CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    with patch.multiple(cpu, _core=lambda: core, input_ranges=lambda _: {}):
        for name, ours, exact in zip(("KL5", "rock_walls"), usual, f1s(), strict=True):
            row(f"{name}: trace F1, and in fp32", f"{ours}; {exact}", "within 0.005")


def tunnels(mapper, folder):
    counts, kept = scores(mapper, pairs("tunnel_faces"), scorer.found_counts)
    row("tunnel_faces: trace F1", f1_text(counts), "0.58")
    row("tunnel_faces: kept as rock", f"{np.mean(kept):.0%}", "95%")


def outcrops(mapper, folder):
    counts = {sensitivity: [] for sensitivity in (0.5, 0.3, 0.2, 0.15, 0.1, 0.05)}
    for image, label in pairs("outcrops"):
        mapper(image, probability=folder / "p.tif")
        for sensitivity, found in counts.items():
            api.trace(folder / "p.tif", folder / "t.gpkg", sensitivity=sensitivity, overwrite=True)
            found.append(scorer.found_counts(scorer.read_lines(folder / "t.gpkg"), image, label))
    best = max(counts, key=lambda key: scorer.precision_recall_f1(sum(counts[key]))[2])
    row("outcrops: recall", f"{scorer.precision_recall_f1(sum(counts[0.5]))[1]:.2f}", "0.90")
    row(f"outcrops: trace F1 at its best sensitivity, {best}", f1_text(counts[best]), "0.72")


def plain(mapper, folder):
    """Unfractured rock: drawn, and the part of KL5 that is furthest from any trace."""
    clear = scorer.distance_to(cv2.imread(str(KL5 / "label.png"), cv2.IMREAD_GRAYSCALE) > 0)
    clear[:64] = clear[-64:] = clear[:, :64] = clear[:, -64:] = 0
    y, x = np.unravel_index(clear.argmax(), clear.shape)
    images = [photo(KL5 / "ortho.tif")[y - 60 : y + 60, x - 60 : x + 60], drawn_joints(800, [])]
    found = [mapper(write_raster(folder / "plain.tif", rgb))["trace_count"] for rgb in images]
    row("Plain rock, real and drawn: traces", " and ".join(map(str, found)), "0")


def family(side, spacing, degrees, rng):
    along = np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    stations, offsets = np.linspace(-side, side, 60), np.arange(-side, side, spacing)
    offsets = offsets + rng.normal(0, 0.1 * spacing, len(offsets))
    wobbles = rng.normal(0, 0.6, (len(offsets), len(stations))) + offsets[:, None]
    return list(side / 2 + stations[:, None] * along + wobbles[..., None] * [-along[1], along[0]])


def drawn(mapper, folder, side=600):
    """Pixels are 1 cm, so that spacings near 10 px straddle RQD's 0.1 m."""
    rng, p21_errors, rqd_errors = np.random.default_rng(0), [], []
    for spacing in (10, 12, 20, 40):
        for directions in ((20,), (20, 105)):
            lines = [line for degrees in directions for line in family(side, spacing, degrees, rng)]
            image = write_raster(folder / "drawn.tif", drawn_joints(side, lines, spacing))
            on_map = [shapely.LineString(np.transpose(CENTIMETRE_GRID @ line.T)) for line in lines]
            exact = write_shapes(folder / "exact.gpkg", on_map, UTM)
            true = api.analyse(exact, folder / "true.gpkg", image=image, overwrite=True)
            found = mapper(image)
            rqd = [
                api.scanline(result["output"], folder / "s.gpkg", overwrite=True)["rqd"]
                for result in (found, true)
            ]
            p21_errors.append(found["p21"] / true["p21"] - 1)
            rqd_errors.append(rqd[0] - rqd[1])
    what = "Drawn joints 10 to 40 px apart, in one set or two: worst error in"
    row(f"{what} P21", f"{max(p21_errors, key=abs):+.1%}", "10%")
    row(f"{what} RQD", f"{max(rqd_errors, key=abs):+.1f}", "5 points")


def exports(rgb, path):
    """The same rock as other programs might export it: each file's name, and options for map."""
    for factor in (2, 3, 4):
        large = cv2.resize(rgb, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC)
        write_raster(path, large, CENTIMETRE_GRID @ Affine.scale(1 / factor))
        yield f"enlarged {factor} times", {}
    for name, turned in (("rotated", np.rot90(rgb)), ("flipped", rgb[::-1])):
        write_raster(path, turned)
        yield name, {}
    with rasterio.open(write_raster(path, rgb)) as source:
        bands, bounds = source.read(), source.bounds
    for crs in ("EPSG:4326", "EPSG:3035"):
        place, width, height = calculate_default_transform(UTM, crs, *rgb.shape[1::-1], *bounds)
        moved = np.zeros((3, height, width), np.uint8)
        reproject(
            bands.clip(1), moved, CENTIMETRE_GRID, src_crs=UTM, dst_transform=place, dst_crs=crs,
            resampling=Resampling.cubic,
        )  # fmt: skip
        write_raster(path, moved.transpose(1, 2, 0), place, crs, nodata=0)
        yield f"in {crs}", {}
    write_raster(path, rgb)
    yield "in 384 px tiles", {"tile_size": 384}


def resampled(mapper, folder):
    sites = {"KL5": KL5 / "ortho.tif", "Bingie": DATA / "unlabelled/bingie.jpg"}
    for site, source in sites.items():
        rgb, path = photo(source), folder / "export.tif"
        own = mapper(write_raster(path, rgb))
        results = {name: mapper(path, **options) for name, options in exports(rgb, path)}
        for key, what, target in (("p21", "P21", "10%"), ("mean_length_m", "mean length", "20%")):
            changes = {name: result[key] / own[key] - 1 for name, result in results.items()}
            worst = max(changes, key=lambda name: abs(changes[name]))
            row(
                f"{site} resampled: worst change in {what}",
                f"{changes[worst]:+.0%}, {worst}",
                target,
            )


def master_joint(mapper, folder):
    image = DATA / "unlabelled/granite_dells.tif"
    with rasterio.open(image) as raster:
        joint = shapely.LineString([raster.transform @ point for point in MASTER_JOINT])
        half_width = 50 * raster.res[0]
    lines = np.array(scorer.read_lines(mapper(image)["output"]))
    near = shapely.buffer(lines[shapely.dwithin(lines, joint, half_width)], half_width)
    followed = shapely.length(shapely.intersection(near, joint)).max(initial=0) / joint.length
    row("Granite Dells: share of the master joint that one trace follows", f"{followed:.0%}", "80%")


if __name__ == "__main__":
    run(__doc__, [walls, kl5, rounding, tunnels, outcrops, plain, drawn, resampled, master_joint])
