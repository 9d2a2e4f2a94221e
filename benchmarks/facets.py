"""Time, peak memory and accuracy of `facets` on a blocky cliff, beside CloudCompare's normals.

    python -m benchmarks.facets [--points 20000000] [--format laz|ply] [--no-peer]

The points are 1 cm apart, with 3 mm of noise, and in random order, which is the slowest to
decompress and to sort. Both programs run as whole commands. CloudCompare is given a binary PLY,
which it reads fastest, and saves nothing. Its normals are only the first step toward faces.
"""

import argparse
import math
import multiprocessing
import os
import shutil
import tempfile
from pathlib import Path

from benchmarks.commands import COMMAND, timed

SPACING = 0.01
CHUNK = 1_000_000
RADIUS = 3 * SPACING  # about 28 neighbours


def cliff(count):
    from tests.blocky import Blocky

    height = SPACING * math.sqrt(count / 2 / 1.4)  # the blocks' faces have 1.4 times its area
    return Blocky(width=2 * height, height=height, uneven=0.2)


def write_clouds(folder: Path, count: int, formats: set[str]) -> None:
    import laspy
    import numpy as np

    from tests.slopes import SITE, las_header, las_points

    rock = cliff(count)
    parts = [rock.cloud(min(CHUNK, count - done), seed=done) for done in range(0, count, CHUNK)]
    if "laz" in formats:
        with laspy.open(folder / "cliff.laz", "w", header=las_header()) as file:
            for xyz in parts:
                file.write_points(las_points(file.header, xyz, np.full(xyz.shape, 128)))
    if "ply" in formats:
        lines = ["ply", "format binary_little_endian 1.0", f"element vertex {count}"]
        lines += [f"property float {axis}" for axis in "xyz"] + ["end_header", ""]
        with (folder / "cliff.ply").open("wb") as file:
            file.write("\n".join(lines).encode())
            file.writelines((xyz - SITE).astype("<f4").tobytes() for xyz in parts)


def accuracy(result: Path, count: int) -> str:
    import numpy as np

    from fracture_mapper.geometry.poles import angle_between, normal
    from fracture_mapper.io.vectors import read_layer

    rock, faces = cliff(count), read_layer(result, "facets")
    poles = normal(faces["dip_deg"], faces["dip_direction_deg"])
    off = angle_between(poles[:, None], rock.poles).min(axis=1)
    return (
        f"{len(off):,} faces with {faces['area_m2'].sum() / rock.area:.0%} of the true area, "
        f"{np.mean(off < 1):.1%} of them within 1° (median {np.median(off):.2f}°)"
    )


def report(name: str, cost) -> None:
    print(
        f"{name}: {cost.seconds:.1f} s, {cost.cpu_seconds:.1f} s of CPU, "
        f"{cost.gigabytes:.2f} GB at the peak",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=20_000_000)
    parser.add_argument("--format", choices=("laz", "ply"), default="laz")
    parser.add_argument("--no-peer", action="store_true")
    given = parser.parse_args()
    peer = None if given.no_peer else shutil.which("CloudCompare")
    with tempfile.TemporaryDirectory() as name:
        folder, formats = Path(name), {given.format, "ply" if peer else given.format}
        # A child's peak memory starts from its parent's, so this process must stay small.
        writer = multiprocessing.Process(target=write_clouds, args=(folder, given.points, formats))
        writer.start()
        writer.join()
        result = folder / "facets.gpkg"
        ours = timed(COMMAND, "facets", folder / f"cliff.{given.format}", "-o", result, "--json")
        report(f"facets, {given.points:,} points of {given.format.upper()}", ours)
        if peer:
            os.environ["QT_QPA_PLATFORM"] = "offscreen"
            steps = "-SILENT", "-AUTO_SAVE", "OFF", "-O", folder / "cliff.ply"
            theirs = timed(peer, *steps, "-OCTREE_NORMALS", RADIUS)
            report("CloudCompare's normals", theirs)
            print(f"facets is {theirs.seconds / ours.seconds:.1f} times as fast")
        print(accuracy(result, given.points))


if __name__ == "__main__":
    main()
