"""Time and peak memory of `map` as the image grows.

    python -m benchmarks.scaling [MEGAPIXELS ...] [--image IMAGE | --walls]

The image, by default KL5, is mirrored up to size. `--walls` takes nine photos of broken rock.
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import COMMAND, machine, mirrored, sharp_image, timed
from benchmarks.tracing_speed import write_wall_photos


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=float, default=[100, 1000])
    parser.add_argument("--image", type=Path, default=sharp_image())
    parser.add_argument("--walls", action="store_true")
    given = parser.parse_args()
    print(machine())
    for megapixels in given.sizes:
        with TemporaryDirectory() as folder:
            source = write_wall_photos(Path(folder) / "walls.tif") if given.walls else given.image
            image = mirrored(Path(folder) / "image.tif", megapixels, source)
            cost = timed(COMMAND, "map", image, "-o", image.with_suffix(".gpkg"), "--json")
        print(
            f"map: {json.loads(cost.printed)['trace_count']:,} traces, {cost.seconds:.1f} s, "
            f"{megapixels / cost.seconds:.1f} MP/s, {cost.gigabytes:.2f} GB at the peak",
            flush=True,
        )


if __name__ == "__main__":
    main()
