from pathlib import Path

import laspy
import numpy as np
import pyproj
import pytest
import rasterio
import shapely

from fracture_mapper import api
from fracture_mapper.core.errors import InputError, OptionError, OutputError
from fracture_mapper.geometry.poles import parse_orientation
from fracture_mapper.io.face_tags import recorded_frame
from fracture_mapper.io.vectors import read_layer
from fracture_mapper.surfaces import rendering
from tests.files import UTM
from tests.slopes import SITE, Slope, apart, flat, las_points, plane_of, pole, write_las, write_ply

CLIFF = Slope(face=(70, 140))


@pytest.fixture(scope="module")
def cloud():
    return CLIFF.cloud(30_000, noise=0)


def project(source, **options):
    """The summary, the RGBA pixels and the depths."""
    summary = api.face_ortho(source, source.with_name("wall.tif"), overwrite=True, **options)
    with rasterio.open(summary["output"]) as ortho, rasterio.open(summary["depth"]) as depth:
        return summary, ortho.read().transpose(1, 2, 0), depth.read(1)


def face_of(summary):
    return summary["face_dip_deg"], summary["face_dip_direction_deg"]


def world_points(summary):
    with rasterio.open(summary["depth"]) as raster:
        depth = raster.read(1)
        rows, columns = np.nonzero(np.isfinite(depth))
        x, y = raster.xy(rows, columns)
    frame = recorded_frame(Path(summary["output"]))
    return frame.world(np.column_stack([x, y, depth[rows, columns]]))


def misfit(points, slope=CLIFF):
    x, y, depth = ((points - SITE) @ slope.axes.T).T
    return np.abs(depth - slope.relief(x, y))


def test_every_pixel_goes_back_to_the_rock(tmp_path, cloud):
    summary, rgba, depth = project(write_las(tmp_path / "cliff.laz", *cloud))
    assert apart(face_of(summary), CLIFF.face) < 1.5
    assert summary["pixel_size_m"] == pytest.approx(0.02, rel=0.08)
    assert np.quantile(misfit(world_points(summary)), 0.95) < 0.008
    assert np.array_equal(rgba[..., 3] == 255, np.isfinite(depth))
    assert np.isfinite(depth[6:-6, 6:-6]).all()
    assert rgba[rgba[..., 3] > 0, :3].mean(axis=0) == pytest.approx(cloud[1].mean(axis=0), abs=1)
    assert summary["warnings"] == []


def test_the_face_is_seen_from_outside(tmp_path, cloud):
    xyz, _ = cloud
    east, high = xyz[:, 0] > np.median(xyz[:, 0]), xyz[:, 2] > np.median(xyz[:, 2])
    colours = 255 * np.column_stack([east, high, high]).astype(np.uint8)
    _, rgba, _ = project(write_las(tmp_path / "cliff.las", xyz, colours), face="70/140")
    assert rgba[10, -10, :2].tolist() == [255, 255]  # looking north-west, east is on the right
    assert rgba[-10, 10, :2].tolist() == [0, 0]


@pytest.mark.parametrize("kind", ["las8", "ascii", "binary_little_endian", "binary_big_endian"])
def test_all_formats_give_the_same_picture(tmp_path, cloud, kind):
    xyz = np.round(cloud[0], 3)
    options = {"face": "70/140", "pixel_size": 0.04, "crs": UTM}
    _, expected, _ = project(write_las(tmp_path / "a.laz", xyz, cloud[1]), **options)
    if kind == "las8":
        other = write_las(tmp_path / "b.las", xyz, cloud[1], gain=1)
    else:
        other = write_ply(tmp_path / "b é.ply", xyz, cloud[1], kind)
    assert np.abs(project(other, **options)[1] - expected.astype(int)).mean() < 0.5


def test_tiles_and_chunks_leave_no_mark(tmp_path, cloud, monkeypatch):
    source = write_las(tmp_path / "cliff.las", *cloud)
    _, rgba, depth = project(source)
    for module in ("surfaces.rendering", "commands.face_ortho"):
        monkeypatch.setattr(f"fracture_mapper.{module}.TILE", 64)
    monkeypatch.setattr("fracture_mapper.io.clouds.las.CHUNK", 7000)
    monkeypatch.setattr(rendering, "CHUNK", 500)
    _, tiled_rgba, tiled_depth = project(source)
    np.testing.assert_allclose(tiled_depth, depth, atol=1e-5)
    assert np.abs(tiled_rgba - rgba.astype(int)).max() <= 1


def test_the_nearest_surface_hides_the_rock_behind_but_dust_does_not(tmp_path, cloud):
    behind = CLIFF.cloud(30_000, seed=5)[0] - CLIFF.axes[2]
    dust = CLIFF.cloud(40, seed=6)[0] + CLIFF.axes[2]
    xyz = np.vstack([cloud[0], behind, dust])
    source = write_las(tmp_path / "two.las", xyz, np.resize(cloud[1], xyz.shape))
    summary, *_ = project(source, face="70/140", pixel_size=0.02)
    points = world_points(summary)
    inner = (np.abs((points - SITE) @ CLIFF.axes[:2].T - (2, 1.5)) < (1.9, 1.4)).all(axis=1)
    assert (misfit(points[inner]) > 0.05).mean() < 0.001


def test_small_holes_are_filled_and_large_ones_stay_open(tmp_path, cloud):
    x, y, _ = ((cloud[0] - SITE) @ CLIFF.axes.T).T
    kept = (np.hypot(x - 1, y - 1.5) > 0.03) & (np.hypot(x - 3, y - 1.5) > 0.3)
    source = write_las(tmp_path / "holes.las", cloud[0][kept], cloud[1][kept])
    _, rgba, _ = project(source, face="70/140", pixel_size=0.02)
    assert (rgba[75, 50, 3], rgba[75, 150, 3]) == (255, 0)
    assert project(source, face="70/140", pixel_size=0.02, fill=0)[1][75, 50, 3] == 0


def test_a_stray_point_does_not_stretch_the_image(tmp_path, cloud):
    xyz = np.vstack([[0, 0, 0], [np.nan] * 3, cloud[0]])
    summary, *_ = project(write_ply(tmp_path / "a.ply", xyz, np.resize(cloud[1], xyz.shape)))
    assert summary["width"] < 230
    assert any("1 stray points" in warning for warning in summary["warnings"])


@pytest.mark.parametrize("face", [(90, 20), (100, 250), (75, 310)])
def test_the_floor_tells_the_outside_and_does_not_tilt_the_face(tmp_path, face):
    wall, colours = Slope(flat, face).cloud(15_000)
    along, out = np.random.default_rng(3).random((2, 20_000, 1)) * 4
    floor = SITE + along * Slope(face=face).axes[0] + out * pole(90, face[1])
    xyz = np.vstack([wall, floor])
    summary, *_ = project(write_las(tmp_path / "a.las", xyz, np.resize(colours, xyz.shape)))
    assert face_of(summary) == pytest.approx(face, abs=0.5)
    assert summary["warnings"] == []


def test_a_bare_vertical_wall_says_that_its_outside_is_a_guess(tmp_path):
    summary, *_ = project(write_las(tmp_path / "a.las", *Slope(flat, (89, 40)).cloud(5000)))
    assert "--face 89/040 or --face 91/220" in summary["warnings"][0]


def test_nothing_is_screened_on_a_guessed_outside(tmp_path):
    """The wall really overhangs toward 220, so 45/220 slides out of it."""
    source = write_las(tmp_path / "a.las", *Slope(flat, (91, 220)).cloud(5000))

    def screened(face=None, **options):
        summary, *_ = project(source, face=face)
        lines = Slope(flat, (90, 0)).write_lines(
            tmp_path / "lines.gpkg", [shapely.LineString([(1, 1), (3, 1)])]
        )
        result = tmp_path / "result.gpkg"
        api.analyse(lines, result, dsm=summary["depth"], overwrite=True)
        return api.kinematics(result, result, joints="45/220", overwrite=True, **options)

    with pytest.raises(OptionError, match=r"was a guess.*--slope 89/040 or --slope 91/220"):
        screened()
    turned = screened(slope="91/220")
    assert (turned["planar_sets"], turned["planar_sliding_area_share"]) == (1, None)
    assert not len(read_layer(tmp_path / "result.gpkg", "kinematic_zones"))
    assert screened(slope="89/040")["sets"][-1]["planar_sliding_area_share"] == 0
    assert screened(face="91/220")["planar_sliding_area_share"] > 0.95


def test_an_overhang_toward_the_north_east_is_read_back_from_its_tags(tmp_path):
    source = write_las(tmp_path / "a.las", *Slope(flat, (105, 40)).cloud(5000))
    with pytest.raises(OptionError, match="dip direction first"):
        project(source, face="105/40")
    summary, *_ = project(source, face="105/040")
    assert parse_orientation(recorded_frame(Path(summary["output"])).face, "") == (105, 40)


@pytest.mark.parametrize(
    ("crs", "metres", "scale"),
    [
        ("EPSG:32632", 1, 1e-4),
        ("EPSG:4326", 1, 1e-9),
        ("+proj=utm +zone=33 +units=ft", 0.3048, 1e-4),
    ],
)
def test_any_crs_gives_true_north_and_metres(tmp_path, cloud, crs, metres, scale):
    move = pyproj.Transformer.from_crs(UTM, crs, always_xy=True)
    xyz = np.column_stack([*move.transform(*cloud[0][:, :2].T), cloud[0][:, 2] / metres])
    source = write_las(tmp_path / "a.las", xyz, cloud[1], crs=crs, scales=(scale, scale, 1e-4))
    summary, *_ = project(source, face="70/140", pixel_size=0.02)
    assert (summary["width"], summary["height"]) == pytest.approx((201, 151), abs=1)
    x, y, z = world_points(summary).T
    back = np.column_stack([*move.transform(x, y, direction="INVERSE"), z * metres])
    assert np.quantile(misfit(back), 0.95) < 0.008


@pytest.mark.parametrize("name", ["a.las", "a.laz", "a.ply", "ascii.ply"])
def test_a_truncated_cloud_is_named_and_leaves_nothing(tmp_path, cloud, name):
    source = tmp_path / name
    if name.endswith("ply"):
        write_ply(source, *cloud, *(["ascii"] if "ascii" in name else []))
    else:
        write_las(source, *cloud)
    source.write_bytes(source.read_bytes()[:100_003])
    with pytest.raises(InputError, match=f"{name} is truncated"):
        project(source)
    assert list(tmp_path.iterdir()) == [source]


def test_unusable_clouds_and_options_say_why(tmp_path, cloud):
    source = write_las(tmp_path / "a.las", *cloud)
    (tmp_path / "text.las").write_text("x y z")
    (tmp_path / "header.ply").write_text("ply\nformat ascii 1.0\nelement vertex")
    for path, cause in (
        (write_las(tmp_path / "few.las", cloud[0][:20], cloud[1][:20]), "only 20"),
        (tmp_path / "text.las", "not a LAS"),
        (tmp_path / "header.ply", "truncated"),
    ):
        with pytest.raises(InputError, match=cause):
            project(path)
    for options in ({"face": "south"}, {"crs": "EPSG:0"}, {"pixel_size": 1e-4}, {"pixel_size": 5}):
        with pytest.raises(OptionError):
            project(source, **options)
    (tmp_path / "wall_depth.tif").write_text("someone's")
    with pytest.raises(OutputError, match="already exists"):
        api.face_ortho(source, tmp_path / "wall.tif")


def test_a_cliff_goes_from_its_cloud_to_its_sets_and_its_wedge(tmp_path):
    joints = {(55, 130): 0.7, (55, 230): 0.8, (20, 10): 0.65}
    cliff = Slope(face=(70, 180))
    made = tmp_path / "made"
    made.mkdir()
    project(write_las(made / "cliff.laz", *cliff.cloud(400_000, joints.items())))
    folder = made.rename(tmp_path / "moved")
    mapped = api.map(folder / "wall.tif", folder / "wall.gpkg")
    assert mapped["set_count"] == 3
    for joint, spacing in joints.items():
        (row,) = [r for r in mapped["sets"] if r["set_id"] and apart(plane_of(r), joint) < 2]
        assert row["spacing_m"] == pytest.approx(spacing, rel=0.1)

    draped = read_layer(folder / "wall.gpkg", "traces_3d")
    assert draped.crs == pyproj.CRS(UTM)
    assert len(draped) == mapped["trace_count"]
    assert (
        np.median(misfit(shapely.get_coordinates(draped.geometry, include_z=True), cliff)) < 0.003
    )

    screened = api.kinematics(folder / "wall.gpkg", folder / "screened.gpkg", friction=30)
    (wedge,) = [row for row in screened["wedges"] if row["wedge_sliding"]]
    assert (wedge["plunge_deg"], wedge["trend_deg"]) == pytest.approx((42.55, 180), abs=2)
    assert (screened["planar_sets"], screened["toppling_sets"]) == (0, 0)
    assert len(read_layer(folder / "screened.gpkg", "traces_3d")) == len(draped)

    (folder / "wall_depth.tif").unlink()
    with pytest.raises(InputError, match=r"wall_depth\.tif .* not found"):
        api.map(folder / "wall.tif", folder / "again.gpkg")


def test_a_single_precision_ply_works_only_near_its_origin(tmp_path, cloud):
    names = ("x", "y", "z", "nx", "ny", "nz", "r", "g", "b")
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(cloud[0])}\n"
    header += "".join(f"property float32 {name}\n" for name in names) + "end_header\n"
    for name, xyz in (("local.ply", cloud[0] - SITE), ("utm.ply", cloud[0])):
        rows = np.hstack([xyz, 0 * xyz, cloud[1] / 255]).astype("<f4")
        (tmp_path / name).write_bytes(header.encode() + rows.tobytes())
    summary, rgba, _ = project(tmp_path / "local.ply")
    assert rgba[rgba[..., 3] > 0, :3].mean(axis=0) == pytest.approx(cloud[1].mean(axis=0), abs=1)
    assert "records no CRS" in summary["warnings"][0]
    with pytest.raises(InputError, match="single precision"):
        project(tmp_path / "utm.ply")


def test_an_old_las_loses_its_noise_and_a_vertical_crs_sets_the_unit(tmp_path, cloud):
    header = laspy.LasHeader(point_format=2, version="1.2")
    header.offsets, header.scales = SITE, np.full(3, 0.001)
    points = las_points(header, cloud[0] / (1, 1, 0.3048), cloud[1])
    points.classification = np.where(np.arange(len(points)) < 100, 7, 1)
    with laspy.open(tmp_path / "old.laz", "w", header=header) as file:
        file.write_points(points)
    summary, *_ = project(tmp_path / "old.laz", crs=f"{UTM}+8228")
    assert summary["points"] == len(points) - 100
    assert apart(face_of(summary), CLIFF.face) < 1.5
