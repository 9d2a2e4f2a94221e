"""Exposed faces and traces together, on a blocky slope of 55° that is seen from above."""

import csv
import shutil

import cv2
import numpy as np
import pytest
import shapely
from rasterio import Affine
from scipy import ndimage

from fracture_mapper import api
from fracture_mapper.commands.live.draft import Draft, Saved, Unsaved
from fracture_mapper.core.job import Job
from fracture_mapper.io.vectors import read_layer
from tests.blocky import Blocky
from tests.faces import execute, joint_sets, page_text, set_near
from tests.files import UTM, write_raster
from tests.networks import layer_names, stored, straight, values, write_shapes
from tests.slopes import SITE, pole, write_las

SLIDING, LEFT, RIGHT = (42, 180), (65, 135), (65, 230)
ROCK = Blocky(((SLIDING, 0.2), (LEFT, 0.25), (RIGHT, 0.3)), (55, 180), 4.6, 5.6, missing=0.3)
CELL, WIDTH, HEIGHT = 0.015, 3.6, 2.4
CORNER = SITE[:2] + np.array([0.5, 0.4])
GRID = Affine(CELL, 0, CORNER[0], 0, -CELL, CORNER[1] + HEIGHT)
AREA = shapely.box(*CORNER, *(CORNER + np.array([WIDTH, HEIGHT])))


def tops():
    """The height of the topmost face over each cell, and which face that is."""
    shape = round(HEIGHT / CELL), round(WIDTH / CELL)
    rows, columns = np.indices(shape) + 0.5
    places = np.stack(GRID @ (columns, rows), axis=-1) - SITE[:2]
    heights, joints = np.full(shape, -np.inf), np.zeros(shape)
    for member, corner, u, v in zip(*ROCK.faces, strict=True):
        shares = (places - corner[:2]) @ np.linalg.inv([u[:2], v[:2]])
        z = corner[2] + shares @ [u[2], v[2]]
        on_top = (np.abs(shares - 0.5).max(axis=-1) <= 0.5 + 1e-9) & (z > heights)
        heights[on_top], joints[on_top] = z[on_top], 100 * member + corner @ ROCK.poles[member]
    return heights + SITE[2], joints


@pytest.fixture(scope="module")
def site_once(tmp_path_factory):
    """A bunch of traces too short to fix a plane, of the two steep sets, on one sliding face."""
    folder, random = tmp_path_factory.mktemp("slope"), np.random.default_rng(0)
    heights, joints = tops()
    write_raster(
        folder / "dsm.tif", np.float32(heights + random.normal(0, 0.003, heights.shape)), GRID
    )
    edges = np.hypot(*np.gradient(joints)) > 0.01
    grey = (165 + cv2.GaussianBlur(random.normal(0, 20, edges.shape), (0, 0), 1)) * (
        1 - 0.7 * edges
    )
    write_raster(folder / "rock.tif", np.uint8(grey[..., None] * [1, 0.97, 0.92]), GRID)
    strikes = [np.cross(pole(*plane), pole(*SLIDING)) for plane in (LEFT, RIGHT)]
    on_floor = ndimage.distance_transform_edt(np.pad(joints < 50, 1))[1:-1, 1:-1]
    rows, columns = np.unravel_index(np.argsort(-on_floor, axis=None)[:96:4], joints.shape)
    middles = np.column_stack(GRID @ (columns, rows))
    azimuths = np.resize([np.degrees(np.arctan2(*line[:2])) for line in strikes], 24)
    write_shapes(folder / "lines.gpkg", straight(middles, azimuths, [0.08] * 24), UTM)
    write_shapes(folder / "lines.gpkg", [AREA], UTM, "area")
    api.analyse(folder / "lines.gpkg", folder / "a.gpkg", dsm=folder / "dsm.tif")
    return folder


@pytest.fixture
def result(site_once, tmp_path):
    return shutil.copytree(site_once, tmp_path / "site") / "a.gpkg"


def again(result, **options):
    summary = api.analyse(result, result, overwrite=True, **options)
    assert not [name for name in layer_names(result) if "kept" in name]
    return summary


def test_map_gives_every_set_a_plane_where_traces_alone_do_not(result):
    image, dsm = result.with_name("rock.tif"), result.with_name("dsm.tif")
    mapped = api.map(image, result.with_name("b.gpkg"), dsm=dsm, cover="none")
    assert mapped["trace_count"] > 10
    assert mapped["set_count"] == 3
    for plane, spacing in ROCK.sets:
        assert 0.7 * spacing < set_near(mapped, plane, 1)["spacing_m"] < 1.1 * spacing


def test_faces_give_planes_to_the_traces_sets_and_add_the_one_that_slides(result):
    assert len(joint_sets(result)) == 3
    assert values(result, "plane_count", "summary") == [0]
    for plane, spacing in ROCK.sets:
        row = set_near(result, plane, 1)
        assert (row["plane_source"], row["persistence_source"]) == ("facets", "facets")
        assert row["count"] == 0 if plane == SLIDING else row["count"] >= 10
        assert row["spacing_source"] == ("facets" if plane == SLIDING else "traces")  # the closer
        assert row["spacing_m"] < 1.1 * spacing
    spacings = values(result, "spacing_m", "sets")[:3]
    assert spacings[2] == pytest.approx(0.2, rel=0.1)
    assert values(result, "jv", "summary") == pytest.approx([sum(1 / s for s in spacings)])
    screened = api.kinematics(result, result, overwrite=True)
    assert (screened["planar_sets"], screened["unscreened_sets"]) == (1, 0)
    assert screened["planar_sliding_facets"] == set_near(result, SLIDING, 1)["facet_count"]
    page = page_text(result)
    assert "J3 dips 42/180, and is known only from" in page
    assert "Number of sets 3 sets" in page
    alone = again(result, facets="none")
    assert (alone["set_count"], alone["facet_count"], alone["jv"]) == (2, None, None)
    assert again(result)["facet_count"] is None
    assert again(result, facets="auto")["set_count"] == 3


@pytest.mark.parametrize("rule", [None, "0-90,90-180"])
def test_readings_and_domains_share_the_one_list_of_sets(result, rule):
    table = result.with_name("compass.csv")
    table.write_text("dip,dip_direction\n44,178\n40,185\n64,137\n85,0\n88,3\n84,358\n")
    left, bottom, right, top = AREA.bounds
    halves = [shapely.box(left, bottom, left + 2, top), shapely.box(left + 2, bottom, right, top)]
    domains = write_shapes(result.with_name("parts.gpkg"), halves, UTM, "parts")
    summary = again(result, readings=table, domains=domains, sets=rule)
    assert summary["set_count"] == 4
    sliding, read = set_near(result, SLIDING, 1), set_near(result, (86, 0), 3)
    assert (sliding["reading_count"], sliding["plane_source"]) == (2, "facets")
    assert (read["facet_count"], read["plane_source"]) == (0, "readings")
    assert values(result, "jn", "domains") == [15, 15]
    assert sum(values(result, "facet_count", "domains")) == summary["facet_count"]
    own = [r for r in stored(result, "domain_sets").rows() if r["set_id"] == sliding["set_id"]]
    assert [row["spacing_m"] for row in own] == pytest.approx([0.2, 0.2], rel=0.1)


def test_the_exports_say_which_plane_is_which_and_where(result):
    execute(result, "UPDATE traces SET dip_deg = 66, dip_direction_deg = 134 WHERE trace_id = 1")
    api.export(result, result.with_name("dips.csv"), format="dips")
    with result.with_name("dips.csv").open() as file:
        rows = list(csv.DictReader(file))
    faces = stored(result, "facets")
    assert [row["Source"] for row in rows] == ["trace"] + ["face"] * len(faces)
    places = np.array([[row[axis] for axis in "XYZ"] for row in rows], float)
    assert np.abs((places - SITE) @ pole(55, 180)).max() < 0.4
    assert stored(result).geometry[0].centroid.distance(shapely.Point(places[0])) < 0.02
    api.export(result, result.with_name("a.dxf"))
    names = set(read_layer(result.with_name("a.dxf"), "entities")["Layer"])
    assert {"J1", "J2", "J1 faces", "J3 faces"} <= names


def test_faces_and_places_only_add_to_the_columns_that_programs_read_by_order(result):
    table, output = result.with_name("compass.csv"), result.with_name("dips.csv")
    table.write_text("dip,dip_direction\n44,178\n")
    again(result, readings=table)
    api.export(result, output, format="dips")
    assert output.read_text().splitlines()[0] == (
        "Dip,Dip Direction,Set,Reading,Length m,Face,Area m2,Source,X,Y,Z"
    )


def test_a_deleted_face_stays_out_and_cover_hides_faces_only_while_it_is_there(result):
    before = stored(result, "facets")
    execute(result, "DELETE FROM facets WHERE facet_id = 1")
    execute(result, "ALTER TABLE facets ADD COLUMN note TEXT")
    assert again(result)["facet_count"] == len(before) - 1
    assert "note" in stored(result, "facets").columns
    execute(result, "ALTER TABLE facets DROP COLUMN note")
    bush = shapely.box(*CORNER, CORNER[0] + 1, CORNER[1] + HEIGHT)
    for cover in ([bush], []):
        write_shapes(result, cover, UTM, "cover")
        again(result)
        faces = stored(result, "facets").geometry
        assert not shapely.contains(faces, before.geometry[0].point_on_surface()).any()
        assert shapely.intersects(faces, bush.buffer(-2 * CELL)).any() != bool(cover)
    assert len(faces) == len(before) - 1
    assert again(result, facets="afresh")["facet_count"] == len(before)


def test_a_named_set_of_faces_keeps_its_name_when_it_gains_traces(result):
    execute(result, "UPDATE sets SET name = 'Sheeting' WHERE set_id = 3")
    execute(result, "UPDATE traces SET dip_deg = 43, dip_direction_deg = 181 WHERE trace_id < 20")
    again(result)
    row = set_near(result, SLIDING, 1)
    assert (row["name"], row["set_id"], row["count"] >= 19) == ("Sheeting", 3, True)


def test_the_workbench_measures_the_saved_faces_and_seeks_none(result):
    execute(result, f"DELETE FROM facets WHERE set_id = {set_near(result, SLIDING, 1)['set_id']}")
    job = Job()
    summary = Draft(Saved.of(job, result, None), Unsaved()).measured(job).summary
    assert (summary["facet_count"], summary["set_count"]) == (len(stored(result, "facets")), 2)


def test_faces_on_a_face_orthophoto_are_also_given_in_the_cloud(tmp_path):
    rock = Blocky(width=4, height=3)
    points = rock.cloud(40_000)
    cloud = write_las(tmp_path / "wall.laz", points, np.full(points.shape, 150, np.uint8))
    depth = api.face_ortho(cloud, tmp_path / "wall.tif")["depth"]
    lines = write_shapes(tmp_path / "lines.gpkg", [[(1, 1), (2, 1.2)]], None)
    result = api.analyse(lines, tmp_path / "a.gpkg", image=tmp_path / "wall.tif", dsm=depth)
    assert all(set_near(result, plane, 1) for plane, _ in rock.sets)
    in_cloud = stored(result, "facets_3d")
    assert in_cloud.crs == UTM
    corners = shapely.get_coordinates(in_cloud.geometry[0], include_z=True) - SITE
    own = np.abs(
        rock.poles @ pole(in_cloud["dip_deg"][0], in_cloud["dip_direction_deg"][0])
    ).argmax()
    assert np.abs(np.median(corners @ rock.poles[own]) - rock.levels[own]).min() < 0.02
