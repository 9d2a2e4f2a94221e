"""What fine-tuning on three tunnel_faces images does to trace F1 on the other scenes.

python benchmarks/teaching.py [001,002,003 ...] [--model MODEL] [--recipe RECIPE] [--steps N]
"""

from __future__ import annotations

import argparse
import csv
import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import ROOT, machine
from fracture_mapper import api

FACES = ROOT.parent / "shared" / "data" / "validation" / "tunnel_faces"


def copied(names: list[str], folder: Path) -> Path:
    for kind, suffix in (("images", ".jpg"), ("masks", ".png")):
        (folder / kind).mkdir(parents=True)
        for name in names:
            shutil.copyfile(FACES / kind / f"{name}{suffix}", folder / kind / f"{name}{suffix}")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lessons", nargs="*", default=["001,002,003", "004,009,012"])
    parser.add_argument("--model", default="msem-light")
    parser.add_argument("--recipe", default="fine-tune")
    parser.add_argument("--steps", type=int)
    given = parser.parse_args()
    if not FACES.is_dir():
        print(f"Skipped: needs the labelled images in {FACES}.")
        return
    print(machine())
    scenes = dict(list(csv.reader((FACES / "scenes.csv").read_text().splitlines()))[1:])
    for lesson in given.lessons:
        taught = lesson.split(",")
        others = [name for name in scenes if scenes[name] not in map(scenes.get, taught)]
        with TemporaryDirectory() as name:
            folder, began = Path(name), time.perf_counter()
            settings = {"model": given.model, "recipe": given.recipe, "steps": given.steps}
            run = api.train(copied(taught, folder / "taught"), folder / "site.onnx", **settings)
            minutes, tests = (time.perf_counter() - began) / 60, copied(others, folder / "others")
            before, after = (api.evaluate(tests, model=m) for m in (given.model, run["output"]))
        line = "{trace_f1:.3f} ({trace_precision:.2f} / {trace_recall:.2f})"
        print(
            f"{lesson}: {run['steps']} steps, {minutes:.1f} min; held-out blocks "
            f"{run['f1_before']:.3f} to {run['f1_after']:.3f}; {len(others)} images of other "
            f"scenes {line.format(**before)} to {line.format(**after)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
