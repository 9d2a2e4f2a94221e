import sqlite3
from contextlib import closing

import numpy as np
import pytest
import shapely
from mplstereonet import kinematic_analysis

from fracture_mapper import api
from fracture_mapper.analysis.kinematics.rules import Rules, intersections, slides_alone
from fracture_mapper.core.errors import InputError, OptionError
from fracture_mapper.geometry.poles import normal, plunge_and_trend
from fracture_mapper.io.vectors import layer_kinds, read_layer
from fracture_mapper.results.fields.kinematics import MODES
from tests.slopes import Slope, analysed, apart, flat, plane_of, rough

RULES, FACE = Rules(friction=30, lateral_limit=20), normal(60, 180)
SLIDES, TOPPLES, CROSSES = (40, 185), (75, 5), (85, 95)


@pytest.mark.parametrize(
    ("joint", "slides", "topples"),
    [
        ((45, 185), True, False),
        ((75, 5), False, True),
        ((90, 180), False, True),
        ((90, 0), False, True),
        *(
            (joint, False, False)
            for joint in [(25, 180), (70, 180), (45, 230), (50, 0), (80, 40), (60, 180), (30, 180)]
        ),
    ],
)
def test_worked_planar_and_toppling_cases(joint, slides, topples):
    for pole in (normal(*joint), -normal(*joint)):
        assert (RULES.planar(pole, FACE), RULES.toppling(pole, FACE)) == (slides, topples)


def test_worked_wedge_cases():
    line = intersections(normal(55, 130), normal(55, 230))
    assert plunge_and_trend(line) == pytest.approx((42.55, 180), abs=0.005)
    assert RULES.wedge(line, FACE)
    for first, second in [((35, 120), (35, 240)), ((80, 150), (80, 210)), ((45, 178), (45, 182))]:
        line = intersections(normal(*first), normal(*second))
        assert not RULES.wedge(line, FACE)
        assert not RULES.secondary_wedge(line, FACE)


def test_a_wedge_slides_on_one_plane_if_that_dips_between_it_and_the_slope():
    flatter, release = normal(45, 170), normal(85, 70)
    line = intersections(flatter, release)
    assert (slides_alone(flatter, line, FACE), slides_alone(release, line, FACE)) == (True, False)


def test_any_steep_joint_daylights_in_an_overhang():
    assert RULES.planar(normal([88, 90, 90], [180, 180, 0]), normal(100, 180)).all()


@pytest.mark.parametrize(
    ("dip", "direction", "friction"), [(60, 180, 30), (75, 5, 35), (48, 290, 22)]
)
def test_the_rules_agree_with_mplstereonet(dip, direction, friction):
    dips, directions = np.random.default_rng(0).uniform(0, [[90], [360]], (2, 3000))
    rules, face, poles = Rules(friction, 20), normal(dip, direction), normal(dips, directions)
    slope = (direction - 90, dip, friction)
    for rule, theirs in (
        (rules.planar, kinematic_analysis.PlanarSliding),
        (rules.toppling, kinematic_analysis.FlexuralToppling),
    ):
        main, _ = theirs(*slope).check_failure(directions - 90, dips, curved_lateral_limits=False)
        assert main.any()
        np.testing.assert_array_equal(rule(poles, face), main)
    main, secondary = kinematic_analysis.WedgeSliding(*slope).check_failure(directions, dips)
    lines = normal(90 + dips, directions)
    np.testing.assert_array_equal(rules.wedge(lines, face), main)
    np.testing.assert_array_equal(rules.secondary_wedge(lines, face), secondary)


@pytest.fixture(scope="module")
def benched(tmp_path_factory):
    """In plan: a 62 degree face looking south, under a level crest that starts at y = 1.5."""
    folder = tmp_path_factory.mktemp("benched")
    slope = Slope(lambda x, y: 1.9 * np.minimum(y, 1.5) + 0.4 * rough(2 * x, y))
    lines = [line for joint in (SLIDES, TOPPLES, CROSSES) for line in slope.traces(joint, 0.25)]
    analysed(folder, slope, lines, facets="none")  # so smooth a face would be a set of its own
    return folder / "result.gpkg", slope


def row_of(summary, joint):
    (row,) = [row for row in summary["sets"] if apart(plane_of(row), joint) < 2]
    return row


def test_the_local_slope_maps_where_each_mode_is_possible(benched, tmp_path):
    (source, slope), output = benched, tmp_path / "screened.gpkg"
    summary = api.kinematics(source, output, slope_window=0.9)
    assert summary["slope_source"] == "local"
    assert row_of(summary, SLIDES)["planar_sliding"]
    assert row_of(summary, TOPPLES)["flexural_toppling"]
    assert (summary["planar_sets"], summary["wedge_pairs"], summary["toppling_sets"]) == (1, 1, 1)
    zones = read_layer(output, "kinematic_zones")
    assert sorted(zones["mode"]) == sorted(MODES)
    zones = zones.take(zones["mode"] != "direct_toppling")
    x, y = slope.corner
    assert shapely.contains_xy(zones.geometry, x + 2, y + 0.7).all()
    assert not shapely.contains_xy(zones.geometry, x + 2, y + 2.2).any()
    assert summary["planar_sliding_area_share"] == pytest.approx(0.68, abs=0.06)

    traces = read_layer(output, "traces")
    steep = traces["set_id"] == row_of(summary, TOPPLES)["set_id"]
    low, high = shapely.bounds(traces.geometry)[:, [1, 3]].T - y
    assert set(traces["flexural_toppling"][steep & (high < 1.2)]) == {True}
    assert set(traces["flexural_toppling"][(steep & (low > 1.8)) | ~steep]) == {False}


def test_a_given_slope_and_friction_decide_the_tables(benched, tmp_path):
    def counts(**options):
        found = api.kinematics(benched[0], tmp_path / "a.gpkg", overwrite=True, **options)
        return found["planar_sets"], found["wedge_pairs"], found["toppling_sets"]

    assert counts(slope="60/180") == (1, 1, 1)
    assert counts(slope="60/180", friction=50) == (0, 0, 0)
    assert counts(slope="35/180") == (0, 0, 0)
    assert counts(slope="60/215")[0] == 0
    assert counts(slope="60/215", lateral_limit=35)[0] == 1
    assert counts(slope="60/180", joints="50/175, 20/000")[0] == 2


def test_screening_in_place_is_styled_and_goes_stale_with_the_next_analysis(benched, tmp_path):
    result = tmp_path / "result.gpkg"
    api.analyse(benched[0], result)
    api.intensity(result, result, overwrite=True)
    api.kinematics(result, result, slope="60/180", overwrite=True)
    assert {"intensity", "kinematic_zones", "sets"} <= layer_kinds(result).keys()
    with closing(sqlite3.connect(result)) as database, database:
        query = "SELECT f_table_name, styleName FROM layer_styles WHERE useAsDefault"
        defaults = dict(database.execute(query))
        database.execute("DELETE FROM traces WHERE planar_sliding")
    assert (defaults["traces"], defaults["kinematic_zones"]) == ("By failure mode", "By mode")
    assert api.kinematics(result, result, slope="60/180", overwrite=True)["planar_sets"] == 0
    api.analyse(result, result, overwrite=True)
    assert not [name for name in layer_kinds(result) if "kinematic" in name or "kept" in name]
    assert not [name for name in read_layer(result, "traces").columns if "sliding" in name]


def test_what_has_no_plane_is_unknown_and_never_safe(tmp_path):
    lines = [shapely.LineString([(0.5, y), (3.5, y)]) for y in np.arange(0.2, 3, 0.2)]
    analysed(tmp_path, Slope(flat, (70, 180)), lines)
    summary = api.kinematics(tmp_path / "result.gpkg", tmp_path / "a.gpkg")
    assert (summary["planar_sets"], summary["sets"][0]["planar_sliding"]) == (None, None)
    assert "No plane is known for J1" in summary["warnings"][0]
    assert {row["wedge_sliding"] for row in read_layer(tmp_path / "a.gpkg", "traces").rows()} == {
        None
    }


def test_without_a_dsm_only_measured_joints_can_be_screened(tmp_path):
    lines = Slope().write_lines(tmp_path / "lines.gpkg", Slope().traces((60, 40), 0.5))
    api.analyse(lines, result := tmp_path / "result.gpkg")
    with pytest.raises(InputError, match="--dsm"):
        api.kinematics(result, tmp_path / "a.gpkg", slope="60/180")
    with pytest.raises(OptionError, match="--slope"):
        api.kinematics(result, tmp_path / "a.gpkg", joints="55/130")
    summary = api.kinematics(result, tmp_path / "a.gpkg", slope="60/180", joints="55/130,55/230")
    assert (summary["wedge_pairs"], summary["cut_at_least_deg"]) == (1, None)
    assert summary["wedges"][0]["sliding_on"] == "both"


def test_two_lone_joints_that_meet_are_flagged_as_a_wedge(tmp_path):
    slope = Slope(face=(70, 180))
    lines = [max(slope.traces(j, 0.5), key=shapely.length) for j in ((55, 130), (55, 230))]
    assert lines[0].intersects(lines[1])
    analysed(tmp_path, slope, lines)
    summary = api.kinematics(
        tmp_path / "result.gpkg", tmp_path / "a.gpkg", slope="60/180", report=tmp_path / "a.html"
    )
    assert "Single traces allow wedge sliding." in (tmp_path / "a.html").read_text("utf-8")
    assert (summary["wedge_sliding_traces"], summary["planar_sliding_traces"]) == (2, 0)
