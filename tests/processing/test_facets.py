"""Exposed faces as QGIS finds, loads and draws them."""

import numpy as np

from tests.processing.helpers import EAST, NORTH, open_layer, run
from tests.processing.test_styles import WHITE, colour_at, each_style, legend, undrawn


def test_upright_faces_show_in_plan_in_every_style(tmp_path):
    """A wall that steps east and north by turns, half a metre at a time."""
    random = np.random.default_rng(0)
    along, up = random.random((2, 16_000)) * [[6], [1.5]]
    steps, rest = np.divmod(along, 1)
    east, north = steps / 2 + np.minimum(rest, 0.5), steps / 2 + np.maximum(rest - 0.5, 0)
    points = np.transpose([EAST + east, NORTH + north, up]) + random.normal(0, 0.002, (len(up), 3))
    np.savetxt(tmp_path / "wall.xyz", points, "%.4f")
    path = tmp_path / "wall.gpkg"
    outputs = run("facets", INPUT=tmp_path / "wall.xyz", CRS="EPSG:32633", OUTPUT=path)
    assert (outputs["FACET_COUNT"], outputs["SET_COUNT"]) == (12, 2)
    faces = open_layer(path, "facets")
    assert [label[:6] for label in legend(faces)] == ["J1 90/", "J2 90/", "In no "]
    assert faces.fields().field("misfit_mm").alias() == "Misfit (mm)"
    shown = {colour_at(faces, 0.25, 0), colour_at(faces, 0.5, 0.25)}
    assert len(shown - {WHITE}) == 2
    run("kinematics", INPUT=path, SLOPE="80/135", OUTPUT=tmp_path / "screened.gpkg")
    faces = open_layer(tmp_path / "screened.gpkg", "facets")
    found = {name: undrawn(faces) for name in each_style(faces)}
    assert found == {"By failure mode": 0, "By set": 0, "By dip": 0}
