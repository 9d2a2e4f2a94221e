"""Compass readings join the map's sets, and last."""

import csv

import numpy as np
import pytest
import shapely

from fracture_mapper import api
from fracture_mapper.core.errors import InputError, OptionError
from tests.commands.test_handwork import change, kept
from tests.field import EAST, NORTH, PLANES, by_name, pavement, scattered, write_readings
from tests.files import UTM
from tests.networks import analysed, in_utm, moved, stored, values, write_shapes
from tests.slopes import Slope, apart, plane_of


@pytest.fixture
def read(tmp_path):
    return pavement(tmp_path, readings=write_readings(tmp_path / "compass.csv"))[0]


def test_readings_give_sets_their_planes_and_add_the_hidden_one(read, tmp_path):
    sets, (summary,) = by_name(read), stored(read, "summary").rows()
    assert [
        apart(plane_of(row), plane) < 0.5 for row, plane in zip(sets.values(), PLANES, strict=True)
    ] == [True] * 3
    assert [(row["count"], row["reading_count"]) for row in sets.values()] == [
        (20, 7),
        (10, 7),
        (0, 7),
    ]
    assert sets["J1"]["spacing_m"] == pytest.approx(0.5 * np.sin(np.radians(60)), rel=0.01)
    assert (sets["J3"]["p21"], sets["J3"]["spacing_m"]) == (None, None)
    assert (summary["set_count"], summary["reading_count"]) == (3, 21)
    assert values(read, "set_id", "readings") == [1] * 7 + [2] * 7 + [3] * 7

    screened = api.kinematics(
        read, out := tmp_path / "k.gpkg", slope="75/180", report=tmp_path / "a.html"
    )
    assert (screened["planar_sets"], screened["planar_sliding_readings"]) == (1, 7)
    assert [(row["scatter_assumed"], row["scatter_deg"] < 10) for row in screened["sets"]] == [
        (False, True)
    ] * 3
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "Jn ≥ 9" in page
    assert "known only from 7 compass readings" in page
    api.export(out, tmp_path / "dips.csv", format="dips")
    rows = list(csv.DictReader((tmp_path / "dips.csv").read_text().splitlines()))
    assert [(float(r["Dip"]), float(r["Dip Direction"])) for r in rows] == scattered()
    api.scanline(out, tmp_path / "survey.gpkg")
    assert values(tmp_path / "survey.gpkg", "name", "scanline_spacing") == ["J1", "J2"]


def test_readings_typed_rows_and_a_described_hidden_set_last(read, tmp_path):
    (tmp_path / "compass.csv").unlink()
    typing = "INSERT INTO readings (dip_deg, dip_direction_deg, own_set) VALUES (45, 40, 'Fault')"
    change(read, typing, "UPDATE sets SET name = 'Bedding', spacing_m = 2 WHERE set_id = 3")
    for _ in range(2):
        api.analyse(read, read, overwrite=True)
    sets = by_name(read)
    assert (list(sets), kept(read)) == (["J1", "J2", "Bedding", "Fault"], {})
    assert values(read, "jv", "summary")[0] == pytest.approx(1 / 0.433 + 1 / 0.985 + 0.5, rel=0.01)
    # A newer file, in another order and with more of the fault, replaces only the file's rows.
    newer = write_readings(tmp_path / "newer.csv", scattered([(45, 40), *PLANES[::-1]]))
    api.analyse(read, read, readings=newer, overwrite=True)
    sets = by_name(read)
    assert (sets["Bedding"]["spacing_m"], round(sets["Bedding"]["dip_deg"])) == (2, 8)
    assert (sets["Fault"]["reading_count"], len(stored(read, "readings"))) == (8, 29)


def test_one_reading_can_be_moved_and_leaves_its_set_as_it_was(read, tmp_path):
    typing = "INSERT INTO readings (dip_deg, dip_direction_deg, moved_to) VALUES (35, 180, 1)"
    change(read, typing)
    api.analyse(read, read, readings=tmp_path / "compass.csv", overwrite=True)
    assert values(read, "reading_count", "sets") == [8, 7, 7]
    change(read, "UPDATE readings SET moved_to = 100 WHERE reading_id = 2")
    with pytest.raises(InputError, match=r"Reading 2 .* moved_to of 100; type a whole number"):
        api.analyse(read, read, overwrite=True)


def test_a_declination_is_added_once(tmp_path):
    path = write_readings(tmp_path / "a.csv", [(60, 175)], "Dip,Dip direction (magnetic)")
    with pytest.raises(InputError, match="--declination"):
        pavement(tmp_path, readings=path)
    result = pavement(tmp_path, readings=path, declination=5)[0]
    api.export(result, exported := tmp_path / "out.csv", layer="readings")
    for options in ({}, {"declination": 5}, {"readings": exported, "declination": 5}):
        api.analyse(result, result, overwrite=True, **options)
        assert values(result, "dip_direction_deg", "readings") == [180]
    change(result, "INSERT INTO readings (dip_deg, dip_direction_deg) VALUES (45, 40)")
    api.analyse(result, result, overwrite=True, declination=-3)
    assert values(result, "dip_direction_deg", "readings") == [172, 40]
    with pytest.raises(OptionError, match="give --readings"):
        api.analyse(result, result, overwrite=True, convention="left-hand")


def test_readings_that_do_not_hold_a_sets_traces_never_give_it_a_plane(tmp_path):
    path = write_readings(tmp_path / "a.csv", scattered([(70, 45), (10, 180)]))
    result, warnings = pavement(tmp_path, readings=path)
    assert values(result, "plane_source", "sets") == [None, None, "readings", "readings"]
    assert "strike and dip direction are not mixed up" in warnings


def test_conjugate_sets_with_one_trace_direction_count_as_two(tmp_path):
    path = write_readings(tmp_path / "a.csv", scattered([(60, 180)]) + scattered([(60, 0)], 5))
    result, warnings = pavement(tmp_path, EAST, readings=path)
    assert values(result, "set_count", "summary") == [2]
    assert "fit readings at 60/180 and also at 60/000" in warnings


def test_one_reading_of_each_set_is_enough_and_is_screened_with_scatter(tmp_path):
    result = pavement(tmp_path, readings=write_readings(tmp_path / "a.csv", PLANES))[0]
    assert [plane_of(row) for row in by_name(result).values()] == [pytest.approx(p) for p in PLANES]
    # J1's mean plane is a little too steep to daylight, but many of its joints are not.
    found = api.kinematics(result, tmp_path / "a.gpkg", slope="57/180")["sets"][0]
    assert (found["planar_sliding"], found["scatter_assumed"]) == (True, True)
    assert found["scatter_deg"] == pytest.approx(20, abs=0.1)
    assert not api.kinematics(result, tmp_path / "b.gpkg", slope="57/180", scatter=0)["planar_sets"]


def test_a_stray_reading_makes_no_set_but_is_screened(tmp_path):
    path = write_readings(tmp_path / "a.csv", [*scattered(), (45, 30)])
    result = pavement(tmp_path, readings=path)[0]
    assert (values(result, "set_count", "summary"), values(result, "set_id", "readings")[-1]) == (
        [3],
        0,
    )
    warnings = api.kinematics(result, tmp_path / "a.gpkg", slope="70/030")["warnings"]
    assert "in no set can slide or topple (22)" in " ".join(warnings)


@pytest.mark.parametrize("face", ["90/180", None])
def test_on_a_face_readings_are_matched_through_its_bearing(tmp_path, face):
    path = write_readings(tmp_path / "a.csv", scattered([(5, 0), (85, 90), (84, 180)]))
    summary = analysed(tmp_path, EAST + NORTH, readings=path, face=face)
    assert summary["set_count"] == 3
    assert ("give --face" in " ".join(summary["warnings"])) == (face is None)
    if face:
        assert [round(row["dip_deg"]) for row in summary["sets"]] == [5, 85, 84]


def test_readings_join_fitted_planes_and_leave_them_as_they_are(tmp_path):
    slope = Slope()
    lines = slope.write_lines(tmp_path / "lines.gpkg", slope.traces((70, 100), 0.7))
    dsm = slope.write_dsm(tmp_path / "dsm.tif", slope.heights(0.02, 0.001), 0.02)
    path = write_readings(tmp_path / "a.csv", scattered([(76, 104), (40, 280)]))
    halves = [shapely.box(0, 0, 2, 3), shapely.box(2, 0, 4, 3)]
    domains = write_shapes(tmp_path / "d.gpkg", in_utm(halves), UTM, "halves")
    summary = api.analyse(lines, tmp_path / "a.gpkg", dsm=dsm, readings=path, domains=domains)
    fitted, hidden = stored(summary, "sets").rows()
    assert (fitted["plane_source"], fitted["reading_count"], hidden["count"]) == ("poles", 7, 0)
    assert apart(plane_of(fitted), (70, 100)) < 1
    parts = stored(summary, "domains")
    assert parts["area_m2"].sum() == pytest.approx(summary["area_m2"], rel=0.01)
    assert parts["area_m2"] @ parts["p21"] == pytest.approx(summary["total_length_m"], rel=0.01)


def test_points_in_another_crs_are_placed_and_far_ones_are_noticed(tmp_path):
    points = in_utm([shapely.Point(1, 2), shapely.Point(900, 0)])
    fields = {"dip": [60, 80], "dip_dir": [180, 90], "set_id": ["A", "B"]}
    path = write_shapes(
        tmp_path / "gps.gpkg", moved(points, "EPSG:4326"), "EPSG:4326", "gps", **fields
    )
    result, warnings = pavement(tmp_path, readings=path)
    assert shapely.distance(stored(result, "readings").geometry, points).max() < 1e-3
    assert "1 of the readings lie far" in warnings


def test_a_layer_of_readings_beside_the_traces_is_used_and_the_original_kept(tmp_path):
    result = pavement(tmp_path)[0]
    write_shapes(result, in_utm([shapely.Point(1, 2)]), UTM, "readings", strike=[90], dip=[60])
    api.analyse(result, result, convention="right-hand", overwrite=True)
    assert (plane_of(by_name(result)["J1"]), kept(result)) == (
        pytest.approx((60, 180)),
        {"readings_kept": 1},
    )


def test_a_layer_of_the_users_that_only_has_the_name_is_left_alone(tmp_path):
    result = pavement(tmp_path)[0]
    write_shapes(result, in_utm([shapely.Point(1, 2)]), UTM, "readings", piezometer=[3.5])
    assert "readings was not used" in " ".join(
        api.analyse(result, result, overwrite=True)["warnings"]
    )
    assert stored(result, "readings").rows() == [{"piezometer": 3.5}]


def test_other_lines_written_over_a_result_do_not_lose_its_readings(read, tmp_path):
    lines = write_shapes(tmp_path / "other.gpkg", in_utm(EAST), UTM)
    warnings = api.analyse(lines, read, overwrite=True)["warnings"]
    assert kept(read)["readings_kept"] == 21
    assert "no longer count; give them again with --readings" in " ".join(warnings)
