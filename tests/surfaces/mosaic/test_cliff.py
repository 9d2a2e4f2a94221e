"""The whole way from photos to kinematics, with nothing known but their tags."""

import numpy as np
import pytest
import shapely

from fracture_mapper import api
from fracture_mapper.io.vectors import read_layer
from tests.photos import Cliff
from tests.slopes import SITE, apart, plane_of

pytest.importorskip("pycolmap", reason="needs the extra `photos`")


def mapped_from_photos(folder, cliff, **options):
    """Checks that the traces lie on the rock, and each set's plane and spacing."""
    cliff.photograph(folder / "photos", gps=True, gps_error=0.005, **options)
    api.reconstruct(folder / "photos", folder / "cloud.laz", ortho=folder / "ortho.tif")
    mapped = api.map(folder / "ortho.tif", folder / "result.gpkg")
    draped = read_layer(folder / "result.gpkg", "traces_3d").geometry
    assert np.median(cliff.misfit(shapely.get_coordinates(draped, include_z=True) - SITE)) < 0.03
    sets = [row for row in mapped["sets"] if row["set_id"]]
    for joint, spacing in cliff.joints.items():
        row = min(sets, key=lambda row: apart(plane_of(row), joint))
        assert apart(plane_of(row), joint) < 2
        assert row["spacing_m"] == pytest.approx(spacing, rel=0.1)
    return mapped


def test_a_cliff_goes_from_its_photos_to_its_sets_and_its_wedge(tmp_path):
    cliff = Cliff()
    assert mapped_from_photos(tmp_path, cliff)["set_count"] == 3
    screened = api.kinematics(tmp_path / "result.gpkg", tmp_path / "screened.gpkg", friction=30)
    (wedge,) = [row for row in screened["wedges"] if row["wedge_sliding"]]
    assert (wedge["plunge_deg"], wedge["trend_deg"]) == pytest.approx(cliff.wedge, abs=2)


def test_map_finds_the_dsm_of_a_plan(tmp_path):
    pavement = Cliff((5, 180), {(60, 100): 0.7, (70, 200): 0.8}, scars=())
    mapped = mapped_from_photos(tmp_path, pavement, across=3, size=(560, 420))
    assert mapped["surface"] == "plan"
