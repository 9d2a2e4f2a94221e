"""The accuracy of planes, lengths, sets and wedges on synthetic slopes whose joints are known.

With 0.3 m of relief, 5 mm cells and 4 mm of noise:

| Traces | With a plane | Pole error: median, worst | Length error |
|---|---|---|---|
| Exact | 154 of 155 | 0.05°, 0.55° | 0.3% |
| Straying by 5 mm | 138 of 155 | 0.63°, 6.0° | 0.8% |

Traces from a cloud of 400,000 points give three sets and a planted wedge within 1°, and true
spacings within 2%.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from fracture_mapper import api

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.slopes import Slope, analysed, apart, plane_of, wiggled, write_las

FACES = (None, (45, 315), (60, 180), (90, 75), (100, 300))
JOINTS = ((60, 40), (88, 130), (35, 250))
CLIFF_JOINTS = {(55, 130): 0.7, (55, 230): 0.8, (20, 10): 0.65}


def traces(folder: Path, roughness: float) -> None:
    errors, covered, stretch, areas, count = [], [], [], [], 0
    for number, face in enumerate(FACES):
        slope = Slope(face=face)
        truth = [(line, joint) for joint in JOINTS for line in slope.traces(joint, 0.3)]
        lines = [wiggled(line, roughness, seed) for seed, (line, _) in enumerate(truth)]
        result = analysed(folder / f"{roughness}-{number}", slope, lines)
        areas.append(result["summary"][0]["area_m2"] / slope.area() - 1)
        count += len(lines)
        for row, (line, joint) in zip(result["traces"], truth, strict=True):
            stretch.append(row["length_m"] / slope.length(line) - 1)
            if row["dip_deg"] is not None:
                errors.append(apart(plane_of(row), joint))
                covered.append(errors[-1] <= row["plane_error_deg"])
    print(
        f"Traces drawn {1000 * roughness:g} mm off: {len(errors)} of {count} have a plane; error "
        f"median {np.median(errors):.2f}, worst {max(errors):.2f} degrees; {np.mean(covered):.0%} "
        f"within their stated error; lengths within {np.abs(stretch).max():.1%}, areas within "
        f"{np.abs(areas).max():.1%}"
    )


def cliff(folder: Path) -> None:
    cloud = Slope(face=(70, 180)).cloud(400_000, CLIFF_JOINTS.items())
    api.face_ortho(write_las(folder / "cliff.laz", *cloud), folder / "wall.tif")
    sets = [row for row in api.map(folder / "wall.tif", folder / "a.gpkg")["sets"] if row["set_id"]]
    for joint, spacing in CLIFF_JOINTS.items():
        row = min(sets, key=lambda row: apart(plane_of(row), joint))
        print(
            f"Cliff, {joint}: {apart(plane_of(row), joint):.2f} degrees off, "
            f"spacing {row['spacing_m'] / spacing - 1:+.1%}"
        )
    for row in api.kinematics(folder / "a.gpkg", folder / "b.gpkg")["wedges"]:
        if row["wedge_sliding"]:
            print(
                f"Wedge {row['plunge_deg']:.2f} toward {row['trend_deg']:.1f}; planted 42.55, 180"
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        traces(Path(name), 0)
        traces(Path(name), 0.005)
        cliff(Path(name))
