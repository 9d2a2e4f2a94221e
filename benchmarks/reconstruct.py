"""Accuracy, time and peak memory of `reconstruct`, as a whole command and with an empty cache.

    python benchmarks/reconstruct.py [fountain] [brighton_beach] [cliff] [--keep FOLDER]

fountain is given every other surveyed camera, so that five of its eleven are checks.

On fountain, a wall, all 11 cameras lie within 4 mm of the survey. On brighton_beach, 18 drone
photos with plain GPS, all are placed, and the cloud is a median 0.11 to 0.12 m from the
publisher's own reconstruction, with relief 12% taller. On the synthetic cliff, 8 photos with RTK,
`map` and `kinematics` give its 3 sets within 0.5°, and its wedge.
"""

import argparse
import csv
import json
import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.commands import COMMAND, timed

PHOTOS = Path(__file__).resolve().parents[2] / "shared" / "data" / "photos"


def apart(function, *arguments):
    """A child's peak memory starts from its parent's, so this process must stay small."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def reconstruct(photos, folder, *options):
    rasters = "--ortho", folder / "ortho.tif", "--dsm", folder / "dsm.tif"
    output = "-o", folder / "cloud.laz", "--json", "--overwrite"
    cost = timed(COMMAND, "reconstruct", photos, *output, *rasters, *options)
    summary = json.loads(cost.printed)
    print(
        f"{folder.name}: {summary['placed']} of {summary['photos']} photos placed, "
        f"{summary['points']:,} points, dips within {summary['dip_error_deg']:.1f}° by its own "
        f"account; {cost.seconds:.0f} s, {cost.cpu_seconds:.0f} s of CPU, {cost.gigabytes:.2f} GB"
    )
    return summary


def fountain(folder):
    header, *lines = (PHOTOS / "fountain" / "cameras.csv").read_text().splitlines()
    (folder / "given.csv").write_text("\n".join([header, *lines[::2]]))
    summary = reconstruct(PHOTOS / "fountain/images", folder, "--cameras", folder / "given.csv")
    surveyed = {row["image"]: row for row in csv.DictReader([header, *lines])}
    worst = max(
        sum((found[axis] - float(surveyed[found["image"]][axis])) ** 2 for axis in "xyz") ** 0.5
        for found in summary["positions"]
    )
    print(f"  the worst camera is {1000 * worst:.1f} mm from its surveyed place (target 10)")


def from_reference(cloud):
    """The median distance to the nearest point of the reference, after a rigid fit."""
    import laspy
    import numpy as np
    from scipy.spatial import KDTree
    from scipy.spatial.transform import Rotation

    theirs, ours = laspy.read(PHOTOS / "brighton_beach/reference.laz").xyz, laspy.read(cloud).xyz
    ours, tree = np.random.default_rng(0).choice(ours, 20_000), KDTree(theirs)
    ours[:, 2] += np.median(theirs[:, 2]) - np.median(ours[:, 2])
    for _ in range(60):
        distances, nearest = tree.query(ours)
        near = distances < np.quantile(distances, 0.8)
        a, b = ours[near], theirs[nearest[near]]
        turn = Rotation.align_vectors(b - b.mean(axis=0), a - a.mean(axis=0))[0]
        ours = turn.apply(ours - a.mean(axis=0)) + b.mean(axis=0)
    return np.median(tree.query(ours)[0])


def brighton_beach(folder):
    reconstruct(PHOTOS / "brighton_beach/images", folder)
    median = apart(from_reference, folder / "cloud.laz")
    print(f"  the surface is a median {median:.3f} m from the reference (target 0.15)")


def photograph(folder):
    from tests.photos import Cliff

    Cliff().photograph(folder, size=(1200, 900), gps=True, gimbal=True, gps_error=0.01)


def screen(folder):
    import numpy as np

    from fracture_mapper import api
    from fracture_mapper.geometry.poles import angle_between, normal
    from tests.photos import Cliff

    cliff, result = Cliff(), folder / "result.gpkg"
    sets = api.map(folder / "ortho.tif", result, overwrite=True)["sets"]
    planes = [(own["dip_deg"], own["dip_direction_deg"]) for own in sets if own["dip_deg"]]
    poles = normal(*np.transpose(planes))
    worst = max(angle_between(poles, normal(*joint)).min() for joint in cliff.joints)
    pairs = api.kinematics(result, result, overwrite=True)["wedges"]
    slides = [(90 + own["plunge_deg"], own["trend_deg"]) for own in pairs if own["wedge_sliding"]]
    lines = normal(*np.reshape(slides, (-1, 2)).T)
    off = angle_between(lines, normal(90 + cliff.wedge[0], cliff.wedge[1]))
    return (
        f"  {len(planes)} sets for {len(cliff.joints)}, the worst {worst:.1f}° out (target 2); "
        f"{len(off)} sliding wedge for 1, {off.min(initial=90):.1f}° from the planted one"
    )


def cliff(folder):
    apart(photograph, folder / "photos")
    reconstruct(folder / "photos", folder)
    print(apart(screen, folder))


def main():
    parts = {part.__name__: part for part in (fountain, brighton_beach, cliff)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--keep", type=Path, help="a folder for the outputs and the cache")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        home = given.keep or Path(name)
        os.environ["FRACTURE_MAPPER_CACHE"] = str(home / "cache")
        for part in given.parts:
            (home / part).mkdir(parents=True, exist_ok=True)
            parts[part](home / part)


if __name__ == "__main__":
    main()
