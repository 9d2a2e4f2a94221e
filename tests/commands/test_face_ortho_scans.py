"""Clouds with no colours, or with no true scale or tilt."""

import laspy
import numpy as np
import pytest
import rasterio

from fracture_mapper import api
from fracture_mapper.core.errors import InputError, OptionError
from fracture_mapper.io.clouds import Reference
from fracture_mapper.io.clouds.las import reference_record
from fracture_mapper.io.face_tags import recorded_face
from fracture_mapper.io.vectors import read_layer
from fracture_mapper.surfaces.relief import shaded
from tests.commands.test_face_ortho import face_of, project
from tests.slopes import SITE, Slope, apart, flat, las_header, las_points, plane_of, pole, write_las

CLIFF = Slope(face=(70, 180))
JOINTS = {(55, 130): 0.7, (55, 230): 0.8}


def grooved(count, noise):
    xyz, _ = CLIFF.cloud(count, noise=noise)
    for joint, spacing in JOINTS.items():
        offsets = (xyz - SITE) @ pole(*joint) / spacing
        near = np.exp(-(((offsets - offsets.round()) * spacing / 0.012) ** 2))
        xyz = xyz - 0.025 * near[:, None] * CLIFF.axes[2]
    return xyz


@pytest.mark.parametrize("shade", ["relief", "intensity"])
def test_a_scan_with_no_colour_gives_its_sets_and_no_apertures(tmp_path, shade):
    xyz, colours = CLIFF.cloud(150_000, JOINTS.items(), noise=0.002)
    rows = grooved(150_000, 0.002) if shade == "relief" else np.c_[xyz, colours[:, 0] * 9.0 - 2000]
    np.savetxt(tmp_path / "scan.xyz", rows, "%.4f")
    summary, *_ = project(tmp_path / "scan.xyz")
    mapped = api.map(summary["output"], tmp_path / "wall.gpkg")
    assert (summary["shade"], mapped["cover_share"]) == (shade, 0)
    for joint, spacing in JOINTS.items():
        planar = [row for row in mapped["sets"] if row["dip_deg"]]
        row = min(planar, key=lambda row: apart(plane_of(row), joint))
        assert apart(plane_of(row), joint) < 3
        assert row["spacing_m"] == pytest.approx(spacing, rel=0.25)  # a few traces, which touch
    traces = read_layer(tmp_path / "wall.gpkg", "traces")
    assert np.isnan(traces["aperture_mm"]).all()
    assert not any(traces["aperture_class"])


def test_a_groove_is_as_dark_in_any_direction():
    y, x = np.indices((81, 81)) - 40.0
    darkest = []
    for turn in np.radians(np.arange(0, 180, 15)):
        across = x * np.cos(turn) + y * np.sin(turn)
        darkest.append(shaded(-2 * np.exp(-((across / 2) ** 2)), 0)[40, 40])
    assert max(darkest) < 90
    assert np.ptp(darkest) < 12


def test_rock_that_is_noisier_than_its_pixels_is_no_bush(tmp_path):
    xyz, colours = Slope(flat, (70, 180)).cloud(30_000, noise=0.03)
    assert project(write_las(tmp_path / "a.las", xyz, 0 * colours))[1][10:-10, 10:-10, 3].all()


def test_a_bush_is_left_blank(tmp_path):
    wall = Slope(flat, (70, 180))
    bush = np.random.default_rng(5).uniform((1.6, 1.1, 0), (2.4, 1.9, 0.8), (2000, 3))
    xyz = np.vstack([wall.cloud(30_000, noise=0.002)[0], SITE + bush @ wall.axes])
    source = write_las(tmp_path / "a.las", xyz, np.zeros(xyz.shape))
    _, rgba, _ = project(source, face="70/180", pixel_size=0.02)
    assert rgba[65:85, 90:110, 3].mean() < 30
    assert rgba[10:-10, 10:70, 3].all()
    with pytest.raises(InputError, match="has no colour"):
        project(source, shade="colour")


def reconstructed(path, slope=CLIFF, **known):
    header = las_header(crs=None)
    header.vlrs.append(reference_record(Reference(**known)))
    with laspy.open(path, "w", header=header) as file:
        file.write_points(las_points(header, *slope.cloud(5000)))
    return path


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("scaled", [True, False])
def test_a_cloud_with_no_reference_gives_no_dips_or_metres(tmp_path, scaled):
    source = reconstructed(tmp_path / "a.laz", scaled=scaled, oriented=False)
    summary = api.face_ortho(source, output := tmp_path / "wall.tif")
    assert (*face_of(summary), recorded_face(output)) == (None, None, None)
    with rasterio.open(output) as image:
        in_metres = image.crs, summary["pixel_size_m"], (tmp_path / "wall_depth.tif").exists()
    assert list(map(bool, in_metres)) == [scaled] * 3
    with pytest.raises(OptionError, match="no reference"):
        project(source, face="70/180")


def test_the_cameras_tell_the_outside_of_a_vertical_wall(tmp_path):
    viewpoint = tuple((SITE + 10 * pole(90, 220)).tolist())
    summary, *_ = project(
        reconstructed(tmp_path / "a.laz", Slope(flat, (89, 40)), viewpoint=viewpoint)
    )
    assert face_of(summary) == pytest.approx((91, 220), abs=0.2)
    assert not any("guess" in warning for warning in summary["warnings"])
