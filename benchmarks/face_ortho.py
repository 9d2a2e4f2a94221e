"""Time and peak memory of `face-ortho` on a synthetic cliff, as a whole command.

    python benchmarks/face_ortho.py [--points 20000000] [--format laz|las]

The points are 5 mm apart and in random order, which is the slowest to decompress and to sort.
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=20_000_000)
    parser.add_argument("--format", choices=("laz", "las"), default="laz")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        cloud, output = Path(folder) / f"cliff.{given.format}", Path(folder) / "cliff.tif"
        # A child's peak memory starts from its parent's, so this process must stay small.
        writer = multiprocessing.Process(target=write_cliff, args=(cloud, given.points))
        writer.start()
        writer.join()
        cost = timed(COMMAND, "face-ortho", cloud, "-o", output, "--json")
    summary = json.loads(cost.printed)
    print(
        f"face-ortho, {summary['points']:,} points of {given.format.upper()} to "
        f"{summary['width']} x {summary['height']} px: {cost.seconds:.1f} s, "
        f"{cost.cpu_seconds:.1f} s of CPU, {cost.gigabytes:.2f} GB at the peak"
    )


if __name__ == "__main__":
    main()
