import csv
from pathlib import Path

import numpy as np
import pytest
import rasterio
import shapely
from pyogrio import raw

from fracture_mapper import api
from fracture_mapper.core.errors import InputError, OptionError
from fracture_mapper.io.face_tags import recorded_frame
from fracture_mapper.io.vectors import read_layer
from tests.slopes import LOCAL, SITE, apart, plane_of, write_las
from tests.tunnels import Bend, Horseshoe, length_of

CUT, TUNNEL = Bend(), Horseshoe()
JOINTS = {(45, 185): 0.7, (85, 75): 1.1, (20, 290): 0.6}


def unroll(folder, rock, xyz=None, line=None, **options):
    xyz = np.vstack([rock.cloud(60_000)[0], rock.floor(10_000)]) if xyz is None else xyz
    greys = np.random.default_rng(0).integers(100, 200, xyz.shape)
    source = write_las(folder / "rock.las", xyz, greys)
    line = line or rock.write_line(folder / "line.gpkg")
    return api.face_ortho(source, folder / "wall.tif", along=line, overwrite=True, **options)


def drawn(summary, lines):
    """A file of lines in space as they show on the unrolled image."""
    frame, path = recorded_frame(Path(summary["output"])), Path(summary["output"] + ".gpkg")
    seen = [frame.on_face(line)[:, :2] for line in lines]
    shapes = [shapely.LineString(line[np.isfinite(line).all(axis=1)]) for line in seen]
    raw.write(path, shapely.to_wkb(shapes), [], [], geometry_type="LineString", crs=LOCAL)
    return path


def analysed(folder, rock, **options):
    summary = unroll(folder, rock, **options)
    lines = [line for joint in JOINTS.items() for line in rock.traces(*joint)]
    result = folder / "result.gpkg"
    return lines, result, api.analyse(drawn(summary, lines), result, image=summary["output"])


@pytest.fixture(scope="module")
def cut(tmp_path_factory):
    return analysed(tmp_path_factory.mktemp("cut"), CUT, chainage=1199)


@pytest.fixture(scope="module")
def tunnel(tmp_path_factory):
    return analysed(tmp_path_factory.mktemp("tunnel"), TUNNEL)


@pytest.mark.parametrize(("name", "rock"), [("cut", CUT), ("tunnel", TUNNEL)])
def test_planted_joints_come_back_with_true_dips_spacings_and_lengths(request, name, rock):
    lines, result, summary = request.getfixturevalue(name)
    assert summary["set_count"] == 3
    for joint, spacing in JOINTS.items():
        (row,) = [r for r in summary["sets"] if r["set_id"] and apart(plane_of(r), joint) < 1]
        assert row["spacing_m"] == pytest.approx(spacing, rel=0.05)
        assert row["pitch_deg"] is None
    (whole,) = read_layer(result, "summary").rows()
    assert whole["area_m2"] == pytest.approx(rock.area(), rel=0.03)
    assert whole["slope_dip_deg"] is None
    lengths = read_layer(result, "traces")["length_m"] / [length_of(line) for line in lines]
    assert np.quantile(np.abs(lengths - 1), 0.8) < 0.01
    draped = read_layer(result, "traces_3d").geometry
    for line, true in zip(draped[::7], lines[::7], strict=True):
        points = shapely.get_coordinates(line, include_z=True)
        assert np.median(np.linalg.norm(points[:, None] - true, axis=-1).min(axis=1)) < 0.02


def test_the_export_has_the_true_planes(tunnel, tmp_path):
    api.export(tunnel[1], tmp_path / "planes.csv", format="dips")
    with (tmp_path / "planes.csv").open(encoding="utf-8-sig") as file:
        planes = [(float(row[0]), float(row[1])) for row in list(csv.reader(file))[1:]]
    assert len(planes) > 25
    assert np.quantile([min(apart(plane, j) for j in JOINTS) for plane in planes], 0.9) < 1.5


def test_a_trace_has_its_chainage(cut):
    lines, result, _ = cut
    east, north, _ = np.transpose([np.mean(line - SITE, axis=0) for line in lines])
    chainage = 1200 + CUT.radius * np.arctan2(east, CUT.radius - north)
    short = np.array([length_of(line) < 6 for line in lines])
    assert read_layer(result, "traces")["chainage_m"][short] == pytest.approx(
        chainage[short], abs=0.2
    )


def test_a_cut_slides_only_where_it_looks_the_way_that_the_joints_dip(cut, tmp_path):
    """It turns from 180 to 113, so 45/185 is within 20° of it for the first 3 m or so."""
    screened = api.kinematics(cut[1], tmp_path / "screened.gpkg", report=tmp_path / "report.html")
    assert screened["planar_sets"] == 1
    zones = read_layer(tmp_path / "screened.gpkg", "kinematic_zones")
    (zone,) = zones.geometry[zones["mode"] == "planar_sliding"]
    assert zone.bounds[::2] == pytest.approx((1200, 1203.1), abs=0.7)
    assert screened["steepest_cut_deg"] <= 46
    assert "no one slope" in (tmp_path / "report.html").read_text()


def test_a_roof_is_never_called_safe(tunnel, tmp_path):
    screened = api.kinematics(tunnel[1], tmp_path / "screened.gpkg", friction=89)
    assert (screened["planar_sets"], screened["steepest_cut_deg"]) == (None, None)
    (roof,) = read_layer(tmp_path / "screened.gpkg", "kinematic_gaps").geometry
    assert roof.bounds[1::2] == pytest.approx((-2.44, 2.44), abs=0.3)  # 70° each side of the crown


def test_a_scanline_round_the_arch_is_as_long_as_the_rock(tunnel, tmp_path):
    ring = TUNNEL.space(np.full(300, 6.0), np.linspace(0.3, TUNNEL.height - 0.3, 300))
    line = drawn({"output": str(tunnel[1].with_name("wall.tif"))}, [ring]).rename(
        tmp_path / "l.gpkg"
    )
    api.scanline(tunnel[1], tmp_path / "log.gpkg", lines=line)
    assert read_layer(tmp_path / "log.gpkg", "scanline_log")["length_m"] == pytest.approx(
        [length_of(ring)], rel=0.01
    )


def test_a_scanline_gives_the_true_spacings_of_sets_with_planes(cut, tmp_path):
    tape = CUT.space(np.linspace(0.5, 13.5, 300), np.linspace(0.3, 3.7, 300))
    line = drawn({"output": str(cut[1].with_name("wall.tif"))}, [tape]).rename(tmp_path / "l.gpkg")
    logged = api.scanline(cut[1], tmp_path / "log.gpkg", lines=line)["sets"]
    spacings = sorted(row["spacing_m"] for row in logged if row["set_id"])
    assert spacings == pytest.approx(sorted(JOINTS.values()), rel=0.05)


def test_rock_on_the_right_is_not_mirrored_and_has_negative_x(tmp_path):
    line = CUT.write_line(tmp_path / "line.gpkg", backward=True, right=-4)  # along the crest
    summary = unroll(tmp_path, CUT, CUT.cloud(5000)[0], line, chainage=100)
    assert "behind the face" in summary["warnings"][0]
    frame = recorded_frame(Path(summary["output"]))
    with rasterio.open(summary["output"]) as image:
        left, bottom, right, _ = image.bounds
    assert summary["wall"] == "right"
    assert (summary["chainage_from_m"], summary["chainage_to_m"]) == pytest.approx((-right, -left))
    assert -right == pytest.approx(100.67, abs=0.2)
    origin, *ends = frame.world(np.array([left + 5, bottom + 2, 0]) + np.eye(4, 3, -1) / 10)
    assert np.linalg.det(ends - origin) > 0
    assert ends[2][1] < origin[1]  # depth grows to the south, out of the rock


@pytest.mark.parametrize(("wall", "right"), [("left", -2.7), ("right", 0), ("right", -4)])
def test_one_whole_wall_of_a_box_cut_is_chosen_wherever_the_line_is(tmp_path, wall, right):
    chainage, v = np.random.default_rng(4).random((2, 4000)) * [[CUT.length], [3.8]]
    xyz = np.vstack([CUT.cloud(4000)[0], CUT.beside(chainage, 2 + v / 4, v), CUT.floor(1000)])
    line = CUT.write_line(tmp_path / "line.gpkg", right=right)
    with pytest.raises(OptionError, match="a wall on each side"):
        unroll(tmp_path, CUT, xyz, line)
    with rasterio.open(unroll(tmp_path, CUT, xyz, line, wall=wall)["depth"]) as depth:
        assert np.nanquantile(np.abs(depth.read(1)), 0.9) < 0.2
        assert depth.bounds.top == pytest.approx(4, abs=0.3)


def test_a_wall_seen_from_inside_the_rock_is_questioned(tmp_path):
    xyz = CUT.cloud(3000)[0]
    assert not unroll(tmp_path, CUT, xyz)["warnings"]
    assert "overhangs by 20°" in unroll(tmp_path, CUT, xyz, wall="right")["warnings"][0]


def test_lines_and_options_that_cannot_be_unrolled_say_why(tmp_path, cut):
    xyz = CUT.cloud(3000)[0]
    with pytest.raises(InputError, match="does not run beside"):
        unroll(tmp_path, CUT, xyz + np.array([0, 500, 0]))
    with pytest.raises(InputError, match="does not arch"):
        unroll(tmp_path, CUT, xyz, wall="tunnel")
    with pytest.raises(OptionError, match="give only one"):
        unroll(tmp_path, CUT, xyz, face="70/180")
    with pytest.raises(OptionError, match="unrolled face"):
        api.analyse(cut[1], tmp_path / "again.gpkg", face="70/180")
