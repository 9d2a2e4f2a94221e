"""Time and peak memory of `face-ortho` on a synthetic cliff, as a whole command.

    python benchmarks/face_ortho.py [--points 20000000] [--format laz|las|obj]

The points are 5 mm apart and in random order, which is the slowest to decompress and to sort. An
OBJ has a texture pixel for each of them, and a triangle for every twenty.
"""

import argparse
import json
import math
import multiprocessing
import sys
import tempfile
from pathlib import Path

from benchmarks.commands import COMMAND, timed

SPACING = 0.005
CHUNK = 1_000_000
JOINTS = (((55, 130), 0.7), ((55, 230), 0.8))


def write_cliff(path: Path, count: int) -> None:
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    import laspy

    from tests.slopes import Slope, las_header, las_points

    height = SPACING * math.sqrt(count / 2)
    cliff, header = Slope(face=(70, 180), width=2 * height, height=height), las_header()
    with laspy.open(path, "w", header=header) as file:
        for done in range(0, count, CHUNK):
            xyz, colours = cliff.cloud(min(CHUNK, count - done), JOINTS, seed=done)
            file.write_points(las_points(header, xyz, colours))


def write_mesh(path: Path, count: int) -> None:
    import numpy as np

    from tests.meshes import sheet, write_obj, write_texture
    from tests.slopes import Slope

    side = round(math.sqrt(count / 2))
    cliff = Slope(face=(70, 180), width=2 * SPACING * side, height=SPACING * side)
    rows, sheets, names = round(side / math.sqrt(40)), [], []
    for n in range(2):
        vertices, uv, quads = sheet(cliff, rows, rows, (n / 2, n / 2 + 0.5))
        sheets.append((vertices, uv, np.vstack([quads[:, :3], quads[:, [0, 2, 3]]])))
        rgb = np.random.default_rng(n).integers(100, 160, (side, side, 3), np.uint8)
        names.append(write_texture(path.with_name(f"{n}.jpg"), rgb).name)
    write_obj(path, sheets, names)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=20_000_000)
    parser.add_argument("--format", choices=("laz", "las", "obj"), default="laz")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cloud, output = Path(folder) / f"cliff.{given.format}", Path(folder) / "cliff.tif"
        # A child's peak memory starts from its parent's, so this process must stay small.
        write = write_mesh if given.format == "obj" else write_cliff
        writer = multiprocessing.Process(target=write, args=(cloud, given.points))
        writer.start()
        writer.join()
        cost = timed(COMMAND, "face-ortho", cloud, "-o", output, "--json")
    summary = json.loads(cost.printed)
    unit = "triangles" if summary["triangles"] else "points"
    size = f"{summary[unit]:,} {unit}"
    print(
        f"face-ortho, {size} of {given.format.upper()} to "
        f"{summary['width']} x {summary['height']} px: {cost.seconds:.1f} s, "
        f"{cost.cpu_seconds:.1f} s of CPU, {cost.gigabytes:.2f} GB at the peak"
    )


if __name__ == "__main__":
    main()
