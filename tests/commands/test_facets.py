"""`facets`, and what the other commands make of its result."""

import csv
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import shapely
from pyproj import Transformer
from scipy.interpolate import LinearNDInterpolator

from fracture_mapper import api
from fracture_mapper.commands.last_lines import last_lines
from fracture_mapper.core.errors import InputError, OptionError
from fracture_mapper.io.vectors import read_layer
from fracture_mapper.operations import OPERATIONS
from fracture_mapper.results.fields import LAYERS
from tests.blocky import Blocky, rough_cut
from tests.faces import execute, joint_sets, page_text, set_near
from tests.files import UTM
from tests.irregular import Irregular
from tests.networks import stored, values
from tests.slopes import SITE, Slope, analysed, plane_of, pole, write_las

ROCK = Blocky(sets=(((40, 180), 0.5), ((75, 130), 0.7), ((80, 230), 0.6)), width=6, height=5)


def scan(path, points, **header):
    return write_las(path, points, np.zeros(points.shape, np.uint8), **header)


def check_sets(result, rock):
    assert len(joint_sets(result)) == len(rock.sets)
    for plane, spacing in rock.sets:
        assert set_near(result, plane, 1)["spacing_m"] == pytest.approx(spacing, rel=0.1)


@pytest.fixture(scope="module")
def found_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("facets")
    return api.facets(scan(folder / "rock.laz", ROCK.cloud(50_000, bushes=4)), folder / "a.gpkg")


@pytest.fixture
def found(found_once, tmp_path):
    return Path(shutil.copy(found_once["output"], tmp_path))


def test_blocky_rock_with_bushes_gives_its_sets_and_true_spacings(found_once):
    check_sets(found_once, ROCK)
    assert found_once["warnings"] == []
    assert found_once["jv"] == pytest.approx(1 / 0.5 + 1 / 0.7 + 1 / 0.6, rel=0.05)
    assert list(stored(found_once, "sets").columns) == [field.name for field in LAYERS["sets"]]
    assert {row["plane_source"] for row in joint_sets(found_once)} == {"facets"}
    assert min(values(found_once, "persistence_m", "sets")) > 2
    assert values(found_once, "p21", "summary") == [None]
    first, second, *_ = last_lines(OPERATIONS["facets"], found_once)
    assert first == f"{found_once['facet_count']} faces and 3 sets."
    assert re.search(r"faces, spacing 0\.\d+ m or closer, persistence [\d.]+ m or more", second)


def test_each_face_lies_on_its_joint_in_the_clouds_coordinates(found_once):
    faces = stored(found_once, "facets")
    assert (faces.crs, faces.kind) == (UTM, "Polygon Z")
    levels = {}
    for row, outline in zip(faces.rows(), faces.geometry, strict=True):
        own = np.abs(ROCK.poles @ pole(*plane_of(row))).argmax()
        points = [*shapely.get_coordinates(outline, include_z=True), [row[n] for n in "xyz"]]
        misses = np.abs(((points - SITE) @ ROCK.poles[own])[:, None] - ROCK.levels[own]).max(axis=0)
        assert misses.min() < 0.03
        level = own, misses.argmin()
        assert levels.setdefault(row["joint_id"], level) == level
    assert len(levels) < 0.8 * len(faces)


def test_uneven_wavy_joints_on_an_overhang_in_feet_off_the_meridian(tmp_path):
    sets = (((10, 90), 0.6), ((85, 20), 0.8), ((88, 300), 0.7))
    rock = Blocky(sets, (100, 340), uneven=0.2, waviness=0.003, seed=1)
    local = "+proj=aeqd +lat_0=34 +lon_0=-116 +datum=WGS84"
    east, north, up = (rock.cloud(60_000, noise=0.005, bushes=5) - SITE).T
    x, y = Transformer.from_crs(local, "EPSG:2229", always_xy=True).transform(east, north)
    cloud = scan(tmp_path / "feet.laz", np.column_stack([x, y, up / 0.3048]), crs="EPSG:2229")
    check_sets(api.facets(cloud, tmp_path / "a.gpkg"), rock)


def test_scattered_and_irregular_joints_seen_by_a_scanner_keep_their_spacing(tmp_path):
    rock = Irregular(scatter=8, seed=1)
    result = api.facets(scan(tmp_path / "a.laz", rock.scan(60_000)[0]), tmp_path / "a.gpkg")
    assert result["set_count"] == 3
    spacings = [set_near(result, plane, 10)["spacing_m"] for plane, _ in rock.sets]
    assert spacings == pytest.approx(rock.spacings, rel=0.2)
    assert result["jv"] == pytest.approx(np.sum(1 / rock.spacings), rel=0.1)


@pytest.mark.parametrize(
    ("scar", "planes", "mode"),
    [
        (lambda x, y: np.where((abs(x) < 1.5) & (y < 3), -0.3 * y, 9), [(43, 180)], "planar_sets"),
        (
            lambda x, y: np.where(y < 2.5, 0.9 * abs(x) - 0.35 * y, 9),
            [(55, 128), (55, 232)],
            "wedge_pairs",
        ),
    ],
    ids=["slab", "wedge"],
)
def test_the_one_scar_in_a_rough_slope_is_screened(tmp_path, scar, planes, mode):
    x, y, z = rough_cut(40_000, 0.05).T
    z = np.minimum(
        z, scar(x - x.mean(), y - 0.5) + np.random.default_rng(0).normal(0, 0.003, len(x))
    )
    cloud = scan(tmp_path / "a.laz", SITE + np.column_stack([x, y, z]) @ Slope(face=(60, 180)).axes)
    result = api.facets(cloud, tmp_path / "a.gpkg")
    assert result["set_count"] == len(planes)
    assert all(set_near(result, plane, 1) for plane in planes)
    assert api.kinematics(result["output"], tmp_path / "b.gpkg", slope="60/180")[mode] == 1


def test_a_small_scar_beside_traces_adds_no_set_but_its_wedge_is_flagged(tmp_path):
    slope = Slope(face=(60, 180), width=8, height=8)
    rough = LinearNDInterpolator((points := rough_cut(60_000, 0.05))[:, :2], points[:, 2], 0)
    x, y = slope.centres(0.03)
    scar = np.where(y < 3, 0.9 * abs(x - 4) - 0.35 * (y - 0.5), 9)
    scar += np.random.default_rng(0).normal(0, 0.003, x.shape)
    dsm = slope.write_dsm(tmp_path / "a.tif", np.minimum(rough(x, y), scar), 0.03)
    lines = [shapely.LineString([(0.5, y), (7.5, y)]) for y in np.arange(4, 7.5, 0.25)]
    result = analysed(tmp_path, slope, lines, dsm=dsm)
    assert (result["summary"][0]["facet_count"], len(result["sets"])) == (2, 1)
    page = tmp_path / "a.html"
    found = api.kinematics(tmp_path / "result.gpkg", tmp_path / "b.gpkg", report=page)
    assert found["wedge_sliding_facets"] == 2
    assert "faces allow wedge sliding" in page.read_text("utf-8")


@pytest.mark.parametrize(("relief", "is_set"), [(0.02, True), (0.13, False)])
def test_a_blasted_bench_is_no_set_and_a_smooth_one_is_in_doubt(tmp_path, relief, is_set):
    slope, waves = Slope(width=20, height=12), np.fft.fftfreq(400, 0.05)
    gain = np.maximum(np.hypot(waves, waves[:, None]), 1 / 3) ** -1.8
    rough = np.fft.ifft2(np.fft.fft2(np.random.default_rng(2).normal(size=gain.shape)) * gain).real
    y = slope.centres(0.05)[1]
    heights = 2 * np.clip(y - 4, 0, 4) + rough[:240] / rough.std() * np.where(
        abs(y - 6) < 2, relief * np.sqrt(5), 0.02
    )
    result = api.facets(slope.write_dsm(tmp_path / "a.tif", heights, 0.05), tmp_path / "a.gpkg")
    assert any(row["dip_deg"] > 50 for row in joint_sets(result)) == is_set
    assert any("may be a cut or a berm (facet_id " in line for line in result["warnings"])
    face = stored(result["output"], "facets").rows()[0]  # it is still screened by itself
    assert face["dip_deg"] == pytest.approx(63.4, abs=2)


def test_a_depth_raster_is_screened_against_its_own_slope(tmp_path):
    rock = Blocky(ROCK.sets, width=4, height=4)
    dsm = rock.slope.write_dsm(tmp_path / "wall.tif", rock.depths(0.02), 0.02)
    result = api.facets(dsm, tmp_path / "a.gpkg", face="60/180")
    check_sets(result, rock)
    assert result["warnings"] == []
    screened = api.kinematics(result["output"], tmp_path / "b.gpkg")
    assert (screened["slope_source"], screened["planar_sets"]) == ("local", 1)


@pytest.mark.parametrize(
    ("name", "planes", "within"),
    [
        ("jointed_face.xyz", [(40, 5)], 6),
        ("granite_dells_scan.laz", [(3, 58), (90, 301), (87, 31)], 10),
        ("muck_pile.laz", [], 0),
    ],
)
def test_real_scans_give_the_sets_that_other_programs_find(shared, tmp_path, name, planes, within):
    result = api.facets(shared / "data/clouds" / name, tmp_path / "a.gpkg")
    assert all(set_near(result, plane, within) for plane in planes)
    assert result["set_count"] <= len(planes) + bool(planes)


def test_a_real_scan_keeps_its_set_when_thinned_or_seen_as_a_depth_raster(shared, tmp_path):
    whole = shared / "data/clouds/jointed_face.xyz"
    points = np.loadtxt(whole)
    np.savetxt(tmp_path / "thin.xyz", points[np.random.default_rng(0).random(len(points)) < 0.6])
    depth = Path(api.face_ortho(whole, tmp_path / "wall.tif")["depth"])
    spacing = set_near(api.facets(whole, tmp_path / "a.gpkg"), (40, 5), 6)["spacing_m"]
    for source in (tmp_path / "thin.xyz", depth):
        result = api.facets(source, source.with_suffix(".gpkg"))
        assert set_near(result, (40, 5), 6)["spacing_m"] == pytest.approx(spacing, rel=0.3)


def test_it_is_screened_face_by_face_once_the_slope_is_given(found, tmp_path):
    with pytest.raises(OptionError, match=r"--slope \(the mean plane of rock.laz is"):
        api.kinematics(found, tmp_path / "b.gpkg")
    screened = api.kinematics(found, found, slope="60/180", overwrite=True)
    sliding, faces = set_near(found, (40, 180), 1), stored(found, "facets")
    assert (faces["planar_sliding"] == (faces["set_id"] == sliding["set_id"])).all()
    assert (screened["planar_sets"], screened["planar_sliding_traces"]) == (1, None)
    assert screened["planar_sliding_facets"] == sliding["facet_count"]
    page = page_text(found)
    assert f"planar sliding ({sliding['name']})" in page
    assert "Jn ≥ 9" in page
    assert "m) or closer" in page
    told = f"Exposed faces that can slide, at least: {sliding['facet_count']}"
    assert told in last_lines(OPERATIONS["kinematics"], screened)
    assert "No traces were mapped. That" not in page
    api.analyse(found, found, overwrite=True)
    assert "planar_sliding" not in stored(found, "facets").columns


def test_it_is_exported_and_refused_where_traces_are_needed(found, tmp_path):
    faces = stored(found, "facets")
    api.export(found, tmp_path / "dips.csv", format="dips")
    with (tmp_path / "dips.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert {row["Source"] for row in rows} == {"face"}
    assert [float(row["Z"]) for row in rows] == pytest.approx(faces["z"])
    assert api.export(found, tmp_path / "faces.csv")["row_count"] == len(faces)
    assert api.export(found, tmp_path / "dfn.csv", format="dfn")["row_count"] == 3
    api.export(found, tmp_path / "faces.dxf")
    drawing = read_layer(tmp_path / "faces.dxf", "entities")
    assert set(drawing["Layer"]) == {"J1 faces", "J2 faces", "J3 faces"}
    assert shapely.has_z(drawing.geometry).all()
    for command, name in (
        (api.export, "a.txt"),
        (api.scanline, "b.gpkg"),
        (api.intensity, "c.gpkg"),
    ):
        with pytest.raises(InputError, match="exposed faces but no traces"):
            command(found, tmp_path / name)


def test_deleted_faces_and_typed_values_hold_in_every_later_product(found, tmp_path):
    gone, kept = set_near(found, (75, 130), 1), set_near(found, (80, 230), 1)
    execute(found, f"DELETE FROM facets WHERE set_id = {gone['set_id']}")
    execute(found, f"UPDATE sets SET name = 'Bedding' WHERE set_id = {kept['set_id']}")
    assert api.export(found, tmp_path / "dfn.csv", format="dfn")["row_count"] == 2
    again = api.analyse(found, found, overwrite=True)
    assert (again["set_count"], again["warnings"]) == (2, [])
    assert set_near(found, (80, 230), 1)["name"] == "Bedding"
    assert last_lines(OPERATIONS["analyse"], again)[0].endswith("faces and 2 sets.")


def test_a_smooth_slope_has_no_faces_and_says_so(tmp_path):
    result = api.facets(scan(tmp_path / "a.laz", Slope().cloud(10_000)[0]), tmp_path / "a.gpkg")
    assert (result["facet_count"], result["set_count"], result["jv"]) == (0, 0, None)
    assert "does not show the rock to be intact" in result["warnings"][0]
    assert "No joint face was found" in page_text(result["output"])
    with pytest.raises(InputError, match="no faces to screen"):
        api.kinematics(result["output"], tmp_path / "b.gpkg", slope="60/180")


def test_too_few_points_or_an_option_for_another_input_is_refused(tmp_path):
    cloud = scan(tmp_path / "few.laz", ROCK.cloud(20))
    with pytest.raises(InputError, match="too few points"):
        api.facets(cloud, tmp_path / "a.gpkg")
    with pytest.raises(OptionError, match="--face is for a DSM"):
        api.facets(cloud, tmp_path / "a.gpkg", face="60/180")
    assert not (tmp_path / "a.gpkg").exists()
