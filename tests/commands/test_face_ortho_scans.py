"""Clouds with no colours, or with no true scale or tilt."""

import laspy
import numpy as np
import pytest
import rasterio
from scipy.spatial import KDTree

from fracture_mapper import api
from fracture_mapper.core.errors import InputError, OptionError
from fracture_mapper.io.clouds import Reference
from fracture_mapper.io.clouds.las import reference_record
from fracture_mapper.io.face_tags import SHADE, recorded_face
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


def test_a_scan_with_no_colour_gives_its_sets_and_no_apertures(tmp_path):
    xyz = grooved(150_000, 0.002)
    summary, *_ = project(write_las(tmp_path / "scan.las", xyz, 0 * xyz))
    mapped = api.map(summary["output"], tmp_path / "wall.gpkg")
    assert (summary["shade"], mapped["cover_share"]) == ("relief", 0)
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
    summary, rgba, _ = project(source, face="70/180", pixel_size=0.02)
    assert "is left blank" in summary["warnings"][-1]
    assert rgba[65:85, 90:110, 3].mean() < 30
    assert rgba[10:-10, 10:70, 3].all()
    with pytest.raises(InputError, match="has no colour"):
        project(source, shade="colour")


def test_shattered_rock_and_thin_beds_are_no_bush(tmp_path):
    random = np.random.default_rng(0)
    xy = random.random((30_000, 2)) * (4, 3)
    block = KDTree(random.random((800, 2)) * (4, 3)).query(xy)[1]  # six pixels across
    bed = (xy @ (0.3, 0.95) / 0.08).astype(int)
    steps = random.normal(0, 0.05, 800)
    depth = np.select([xy[:, 0] < 1, xy[:, 0] > 3], [steps[block], steps[bed]])
    xyz = SITE + np.c_[xy, depth + random.normal(0, 0.002, len(xy))] @ CLIFF.axes
    _, rgba, _ = project(write_las(tmp_path / "a.las", xyz, 0 * xyz), face="70/180")
    for zone in (rgba[5:-5, 5:45], rgba[5:-5, -45:-5]):
        assert zone[..., 3].mean() > 0.9 * 255


@pytest.mark.parametrize("copies", [0, 3])
def test_intensity_is_drawn_as_a_photo_would_be_but_is_known_for_none(tmp_path, copies):
    """A scanner with no camera may copy it into the colours."""
    xyz, colours = CLIFF.cloud(5000, JOINTS.items())
    greys, view = colours[:, [0] * copies], {"face": "70/180", "pixel_size": 0.05}
    np.savetxt(tmp_path / "a.pts", np.c_[xyz, colours[:, 0] * 9.0 - 2000, greys], "%.3f")
    photo = project(write_las(tmp_path / "a.las", xyz, colours), **view)[1]
    summary, scan, _ = project(tmp_path / "a.pts", **view)
    inner = np.s_[10:45, 10:65, 0]
    assert np.corrcoef(photo[inner].ravel(), scan[inner].ravel())[0, 1] > 0.9
    with rasterio.open(summary["output"]) as image:
        assert image.tags()[SHADE] == "intensity"


def test_a_scan_in_millimetres_is_not_taken_for_a_mountain(tmp_path):
    np.savetxt(source := tmp_path / "a.xyz", 1000 * (CLIFF.cloud(3000)[0] - SITE), "%.1f")
    with pytest.raises(OptionError, match="give --unit"):
        project(source)
    summary, _, depth = project(source, unit="mm")
    assert np.multiply(depth.shape, summary["pixel_size_m"]) == pytest.approx((3, 4), rel=0.05)
    with pytest.raises(OptionError, match="whose unit is not mm"):
        project(source, unit="mm", crs="EPSG:32633")


def test_northings_that_come_first_are_not_mirrored(tmp_path):
    np.savetxt(tmp_path / "a.xyz", CLIFF.cloud(3000)[0][:, [1, 0, 2]], "%.3f")
    with pytest.raises(InputError, match="northings come first"):
        project(tmp_path / "a.xyz", crs="EPSG:32633")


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
