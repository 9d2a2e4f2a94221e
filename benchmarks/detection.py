"""`detect` and `map` beside their peers, as whole commands on one image, in one run.

    python benchmarks/detection.py [--megapixels 64] [--device cpu|cuda] [--geoai PYTHON]

With a GPU, it also checks that the GPU maps the same traces as the CPU.
"""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import COMMAND, ROOT, machine, mirrored, timed

PEERS = Path(__file__).with_name("peers")
GEOAI = ROOT / "build" / "geoai" / "bin" / "python"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megapixels", type=float, default=64)
    parser.add_argument("--image", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--geoai", type=Path, default=GEOAI, help="a Python that has geoai-py")
    given = parser.parse_args()
    print(machine())
    with TemporaryDirectory() as name:
        # geoai cannot write its output for a YCbCr input.
        image = mirrored(Path(name) / "image.tif", given.megapixels, given.image, "rgb")
        raster, result = image.with_name("out.tif"), image.with_name("out.gpkg")

        def ours(command: str, model: str, device: str = given.device) -> list[object]:
            output = raster if command == "detect" else result
            options = ["--model", model, "--device", device, "--overwrite", "--json"]
            return [COMMAND, command, image, "-o", output, *options]

        files = [image, raster, given.device]
        runs = {"plain PyTorch loop, msem": [sys.executable, PEERS / "plain_loop.py", *files]}
        if given.geoai.exists():
            runs["geoai, msem"] = [given.geoai, PEERS / "geoai_loop.py", *files]
        for command, model in (("detect", "msem"), ("detect", "msem-light"), ("map", "msem-light")):
            runs[f"{command}, {model}"] = ours(command, model)
        print("| Run | Seconds | MP/s | Times the plain loop | Peak GB |")
        costs = []
        for label, command in runs.items():
            costs.append(cost := timed(*command))
            rate, gain = given.megapixels / cost.seconds, costs[0].seconds / cost.seconds
            print(
                f"| {label} | {cost.seconds:.1f} | {rate:.2f} | {gain:.1f} |",
                f"{cost.gigabytes:.2f} |",
                flush=True,
            )
        if given.device != "cpu":
            for cost in (costs[-1], timed(*ours("map", "msem-light", "cpu"))):
                line = "{device}: {trace_count} traces, {total_length_m:.1f} m"
                print(line.format(**json.loads(cost.printed)))


if __name__ == "__main__":
    main()
