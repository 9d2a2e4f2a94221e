"""Prints the accuracy tables of docs/aperture.md.

    python -m benchmarks.aperture_accuracy [slots] [relief] [enlargements]

The last needs the KL5 orthophoto in ../shared.

`relief` draws 20 scenes for each row, each with slots of 6 and 12 px and two tight steps. On sharp
steps and boulders, in low sun or overcast and with or without a DSM, every slot is within 20% and
no step is given a width.
"""

import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from fracture_mapper.analysis.aperture.profiles import Opening
from fracture_mapper.detection.resolution import find_working_pixel
from fracture_mapper.io.imagery import Imagery
from tests.apertures import agrees, enlarged, kl5, measured
from tests.relief import Ground, generated
from tests.slots import axis, measure, photograph, slot


def slots(folder, count=100):
    print("| Slot (px) | Right | Median error (px) | Largest error (px) |\n" + "|---" * 4 + "|")
    random = np.random.default_rng(1)
    for width in (1, 2.5, 3, 4, 10, 40):
        found = []
        for seed in range(count):
            angle, offset, *camera = random.uniform([0, -1, 0.4, 2, 0.5], [180, 1, 1.5, 8, 0.92])
            pixels = photograph(slot(width, angle, offset), *camera, seed)
            found.append(measure(folder, pixels, [axis(angle)]))
        if width < 2:
            right = np.mean([one.status[0] == Opening.BELOW_RESOLUTION for one in found])
            print(f"| {width} | {right:.0%} | | |")
            continue
        error = np.abs([one.median[0] - width for one in found])
        right = np.mean(error <= max(0.5, width / 10))
        print(f"| {width} | {right:.0%} | {np.nanmedian(error):.2f} | {np.nanmax(error):.2f} |")


def _drawn(seed, sunny):
    random = np.random.default_rng(seed)
    angle, turn, elevation, ambient = random.uniform([0, -50, 20, 0.15], [180, 50, 40, 0.4])
    ground = Ground(seed).boulders()
    ground.slot(angle, -90, 6).slot(angle, -50, 12).step(angle, 10, 6).step(angle, 60, 10)
    picture = ground.photograph(angle + 90 + turn if sunny else None, elevation, ambient)
    return picture, ground.height, ground.lines, [6, 12]


def relief(_, count=20):
    print("| Rock | Light | DSM | Slots right | Slots empty | Steps given a width |")
    print("|---" * 6 + "|")
    for rock, light, scene in (
        ("Sharp steps and boulders", "low sun", lambda seed: _drawn(seed, True)),
        ("Sharp steps and boulders", "overcast", lambda seed: _drawn(seed, False)),
        ("Rounded, with ragged joints", "low sun", lambda seed: generated(seed, 25, 0.2)),
        ("Rounded, with ragged joints", "hazy", lambda seed: generated(seed, 60, 0.7)),
    ):
        scenes = [scene(seed) for seed in range(count)]
        true = np.array([widths for *_, widths in scenes])
        for dsm in (False, True):
            found = np.array(
                [
                    measured(picture, lines, heights if dsm else None).median
                    for picture, heights, lines, _ in scenes
                ]
            )
            right = np.mean(np.abs(found[:, :2] / true - 1) <= 0.2)
            print(
                f"| {rock} | {light} | {'yes' if dsm else 'no'} | {right:.0%} "
                f"| {np.isnan(found[:, :2]).mean():.0%} | {np.isfinite(found[:, 2:]).mean():.0%} |"
            )


def enlargements(_):
    print("| Resampling | Enlargement known | Found from the image |\n" + "|---" * 3 + "|")
    picture, lines = kl5()
    original = measured(picture, lines)
    for name, times in (
        ("cubic", 3),
        ("linear", 3),
        ("lanczos4", 3),
        ("nearest", 3),
        ("cubic", 2.7),
    ):
        large = enlarged(picture, lines, times, getattr(cv2, f"INTER_{name.upper()}"))
        judged = find_working_pixel(Imagery.of_array(large[0]))
        found = (measured(*large, working_pixel=size) for size in (times, judged))
        shares = [agrees(original, each, times) for each in found]
        print(f"| {name}, {times} times | {shares[0]:.0%} | {shares[1]:.0%} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for table in (slots, relief, enlargements):
            if table.__name__ in sys.argv[1:] or not sys.argv[1:]:
                table(Path(scratch))
