"""`detect` and `map` as whole commands, beside ONNX Runtime on the same model files.

    python -m benchmarks.detection [--megapixels 64] [--before CHECKOUT] [--loops] [--device cuda]

With a GPU, it also checks that the GPU maps the same traces as the CPU.
"""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import COMMAND, ROOT, machine, mirrored, processor, sharp_image, timed

PEERS = Path(__file__).with_name("peers")
WEIGHTS = ROOT / "fracture_mapper" / "models" / "weights"
GEOAI = ROOT / "build" / "geoai" / "bin" / "python"
# OpenVINO would choose bfloat16 even where oneDNN is told that there is none.
WITHOUT_BFLOAT16 = """
import sys
from fracture_mapper import cli
from fracture_mapper.models import cpu
core = cpu.openvino.Core()
core.set_property("CPU", {"INFERENCE_PRECISION_HINT": "f32"})
cpu.openvino.Core = lambda: core
sys.exit(cli.main())
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--megapixels", type=float, default=64)
    add("--image", type=Path, default=sharp_image())
    add("--device", default="cpu")
    add("--onnxruntime", type=Path, default=ROOT / "build" / "onnxruntime", help="its folder")
    add("--before", type=Path, help="another checkout, to time with a laptop's instructions")
    add("--loops", action="store_true", help="also time plain PyTorch and geoai, which are slow")
    given = parser.parse_args()
    print(machine())
    with TemporaryDirectory() as name:
        # An orthophoto in JPEG is usually YCbCr, but geoai cannot write its output for that.
        colours = "rgb" if given.loops else "ycbcr"
        image = mirrored(Path(name) / "image.tif", given.megapixels, given.image, colours)
        peers = {model: peer_rate(model, given.onnxruntime) for model in ("msem", "msem-light")}
        print("| Run | Seconds | MP/s | Times ONNX Runtime | Peak GB |\n|---|---|---|---|---|")
        for model, rate in peers.items():
            print(f"| ONNX Runtime alone, `{model}` | | {rate:.2f} | 1.0 | |")

        def row(label: str, peer: str | None, *command: object) -> str:
            cost = timed(*command)
            rate = given.megapixels / cost.seconds
            gain = f"{rate / peers[peer]:.1f}" if peer else ""
            figures = f"{cost.seconds:.1f} | {rate:.2f} | {gain} | {cost.gigabytes:.2f}"
            print(f"| {label} | {figures} |", flush=True)
            return cost.printed

        def ours(command: str, model: str, device: str = given.device) -> list[object]:
            output = image.with_name("out.tif" if command == "detect" else "out.gpkg")
            options = ["--model", model, "--device", device, "--overwrite", "--json"]
            return [command, image, "-o", output, *options]

        for command, model in (("detect", "msem"), ("detect", "msem-light"), ("map", "msem-light")):
            mapped = row(f"`{command}`, `{model}`", model, COMMAND, *ours(command, model))
        if given.device == "cpu":
            for label, python in laptops(given.before).items():
                row(
                    f"`detect`, `msem-light`, {label}", None, *python, *ours("detect", "msem-light")
                )
        files = [image, image.with_name("out.tif"), given.device]
        if given.loops:
            row("Plain PyTorch, `msem`", "msem", sys.executable, PEERS / "plain_loop.py", *files)
        if given.loops and GEOAI.exists():
            row("geoai, `msem`", "msem", GEOAI, PEERS / "geoai_loop.py", *files)
        if given.device != "cpu":
            for summary in (mapped, timed(COMMAND, *ours("map", "msem-light", "cpu")).printed):
                line = "{device}: {trace_count} traces, {total_length_m:.1f} m"
                print(line.format(**json.loads(summary)))


def peer_rate(model: str, folder: Path) -> float:
    python = ["env", f"PYTHONPATH={folder}", sys.executable]
    return float(timed(*python, PEERS / "onnx_runtime.py", WEIGHTS / f"{model}.onnx").printed)


def laptops(before: Path | None) -> dict[str, list[object]]:
    """Commands that keep to the instructions of a recent laptop, and of an older one."""
    flags = processor().get("flags", "").split()
    # A processor that has VNNI only as part of AVX-512 would take AVX2_VNNI as plain AVX2.
    vnni = {"avx_vnni": "AVX2_VNNI", "avx512_vnni": "AVX512_CORE_VNNI"}
    recent = [name for flag, name in vnni.items() if flag in flags][:1]
    checkouts = {"": ROOT} | ({", before": before} if before else {})
    return {
        f"{name} without bfloat16{when}": [
            *("env", f"ONEDNN_MAX_CPU_ISA={name}", f"PYTHONPATH={checkout}"),
            *(sys.executable, "-P", "-c", WITHOUT_BFLOAT16),
        ]
        for name in recent + ["AVX2"] * ("avx2" in flags)
        for when, checkout in checkouts.items()
    }


if __name__ == "__main__":
    main()
