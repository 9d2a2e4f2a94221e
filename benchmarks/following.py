"""How well `follow` finds a fracture from its two ends, and how often Review's proposals are right.

    python -m benchmarks.following [--model NAME] [kl5] [others] [review]

It needs the labelled images and the scorer in ../shared.

These are the shares of people's long traces that `follow` recovers whole, to within 7 px, and in
brackets the shares for a straight line through the same points. From the two ends: 95% (62%) on
KL5, 97% (52%) on outcrops, 46% (26%) on tunnel faces and 52% (41%) on broken rock walls. From four
points: 97% (78%) on outcrops, 75% (72%) on tunnel faces and 91% (91%) on the walls.
"""

from pathlib import Path

import cv2
import numpy as np
import shapely
from scipy.ndimage import distance_transform_edt

from benchmarks.yardstick import KL5, pairs, row, run, scorer
from fracture_mapper import api
from fracture_mapper.geometry.polylines import end_points
from tests.live import Workbench, shapes_of
from tests.networks import stored, write_shapes

TOLERANCE_M, TOLERANCE_PX, SHORTEST_PX = 0.06, 7, 100
KL5_CRS = "EPSG:3067"
PHOTOS = ("outcrops", "tunnel_faces", "rock_walls")


def followed(mapper, folder, image, rough, crs):
    lines = write_shapes(folder / "rough.gpkg", rough, crs)
    given = {"image": image, "model": mapper.keywords["model"], "overwrite": True}
    return stored(api.follow(lines, folder / "followed.gpkg", **given)).geometry


def whole(lines, reference, tolerance):
    """Each line is held to its own reference."""
    both = zip(lines, reference, strict=True)
    return [scorer.whole_share([line], [true], tolerance, 0) for line, true in both]


def kl5(mapper, folder):
    reference = np.array(scorer.read_lines(KL5 / "reference.gpkg"))
    reference = reference[shapely.length(reference) >= 1]
    ends = end_points(reference)
    unsteady = ends + np.random.default_rng(0).normal(0, 0.025, ends.shape)
    for what, points, target in (("ends", ends, "90%"), ("ends, 3 px astray", unsteady, "")):
        straight = shapely.linestrings(points)
        lines = followed(mapper, folder, KL5 / "ortho.tif", straight, KL5_CRS)
        ours, theirs = (np.mean(whole(each, reference, TOLERANCE_M)) for each in (lines, straight))
        row(f"KL5: {len(lines)} traces from their {what}", f"{ours:.0%} ({theirs:.0%})", target)


def others(mapper, folder):
    """The labels of each picture are traced to lines, of which the long ones count."""
    for name in PHOTOS:
        hits = {(count, how): [] for count in (2, 4) for how in ("followed", "straight")}
        for image, label in pairs(name):
            traced = api.trace(label, folder / "label.gpkg", min_length=SHORTEST_PX, overwrite=True)
            reference = stored(traced).geometry
            reference = reference[~shapely.is_closed(reference)]
            for count in (2, 4) if len(reference) else ():
                shares = np.linspace(0, 1, count)
                points = shapely.line_interpolate_point(reference[:, None], shares, normalized=True)
                rough = shapely.linestrings(shapely.get_coordinates(points).reshape(-1, count, 2))
                lines = followed(mapper, folder, image, rough, None)
                hits[count, "followed"] += whole(lines, reference, TOLERANCE_PX)
                hits[count, "straight"] += whole(rough, reference, TOLERANCE_PX)
        for count in (2, 4):
            ours, theirs = (hits[count, how] for how in ("followed", "straight"))
            found = f"{np.mean(ours):.0%} ({np.mean(theirs):.0%})"
            row(f"{name}: {len(ours)} traces from {count} points", found, "")


def proposals(bench, result, tolerance):
    """Each join, as the line that it leaves around the gap, and each trace to be erased."""
    bench.open(Path(result["output"]))
    for place in bench.ask("review", limit=1000)["places"]:
        shape = shapely.from_wkb(place["shape"])
        if place["kind"] == "gap":
            yield "joins", shapes_of(place["accept"])[0] & shape.buffer(5 * tolerance)
        elif place["kind"] == "doubtful":
            yield "erasures", shape


def along_a_trace(line, reference):
    return shapely.length(line & shapely.buffer(reference, TOLERANCE_M)).max() / line.length


def along_a_label(line, near):
    """A photo's map coordinates are its column and minus its row."""
    points = np.abs(shapely.get_coordinates(shapely.segmentize(line, 1))).astype(int)
    columns, rows = np.minimum(points, np.array(near.shape[::-1]) - 1).T
    return near[rows, columns].mean()


def review(mapper, folder):
    """A join is right if the reference runs along most of it, and an erasure if it does not."""
    bench, reference = Workbench(), np.array(scorer.read_lines(KL5 / "reference.gpkg"))
    found = proposals(bench, mapper(KL5 / "ortho.tif"), TOLERANCE_M)
    shares = {"KL5": [(kind, along_a_trace(line, reference)) for kind, line in found]}
    for name in PHOTOS:
        shares[name] = []
        for image, label in pairs(name):
            near = distance_transform_edt(cv2.imread(str(label), 0) < 128) <= TOLERANCE_PX
            found = proposals(bench, mapper(image), TOLERANCE_PX)
            shares[name] += [(kind, along_a_label(line, near)) for kind, line in found]
    bench.close()
    for name, found in shares.items():
        joins = [share > 0.85 for kind, share in found if kind == "joins"]
        erasures = [share < 0.5 for kind, share in found if kind == "erasures"]
        for kind, hits in (("joins", joins), ("erasures", erasures)):
            row(f"{name}: proposed {kind} that are right", f"{sum(hits)} of {len(hits)}", "")


if __name__ == "__main__":
    print("In brackets: a straight line through the same points.")
    run(__doc__, [kl5, others, review])
