import numpy as np
import pytest
import shapely

from fracture_mapper import api
from fracture_mapper.analysis.joints.directions import find_solved_sets
from fracture_mapper.analysis.joints.mixture import Lines, Poles, find_mixture
from fracture_mapper.analysis.joints.planes import TracePlanes
from fracture_mapper.analysis.joints.sets import FACETS, SetPlane, find_joint_sets
from fracture_mapper.geometry.poles import angle_between, normal
from fracture_mapper.geometry.vectors import unit
from fracture_mapper.io.vectors import read_layer
from tests.slopes import Slope, analysed, apart, facets, plane_of

WEDGE = {(55, 130): 0.4, (55, 230): 0.3}


def set_of(result, joint):
    (row,) = [
        r for r in result["sets"] if r["dip_deg"] is not None and apart(plane_of(r), joint) < 1
    ]
    return row


def jointed(slope, joints):
    return {joint: slope.traces(joint, spacing, 0.3) for joint, spacing in joints.items()}


def on_panels(slope, joints, panels):
    """Traces that each keep to one flat panel, and the number of the joint set of each."""
    edges = np.linspace(0, slope.width, panels + 1)
    boxes = shapely.box(edges[:-1] + 0.05, 0, edges[1:] - 0.05, slope.height)
    pieces = [
        (piece, number)
        for number, lines in enumerate(jointed(slope, joints).values(), 1)
        for piece in shapely.intersection(np.array(lines)[:, None], boxes).ravel()
        if piece.length > 0.3
    ]
    return tuple(map(list, zip(*pieces, strict=True)))


def test_sets_that_look_alike_in_the_image_are_told_apart(tmp_path):
    slope, joints = Slope(face=(70, 180)), {(30, 180): 0.2, (60, 0): 0.35, (85, 100): 0.5}
    lines = jointed(slope, joints)
    result = analysed(tmp_path, slope, [line for group in lines.values() for line in group])
    expected = [set_of(result, joint)["set_id"] for joint, group in lines.items() for _ in group]
    assert np.mean(np.equal([row["set_id"] for row in result["traces"]], expected)) > 0.95
    shares = [row["length_share"] for row in result["sets"] if row["set_id"]]
    assert shares == sorted(shares, reverse=True)
    for joint, spacing in joints.items():
        row = set_of(result, joint)
        assert row["spacing_m"] == pytest.approx(spacing, rel=0.02)
        assert row["p32"] == pytest.approx(1 / spacing, rel=0.1)
        assert (row["plane_source"], row["fisher_k"] > 1000) == ("poles", True)
    assert set_of(result, (30, 180))["apparent_spacing_m"] > 0.28
    jv = sum(1 / spacing for spacing in joints.values())
    assert result["summary"][0]["jv"] == pytest.approx(jv, rel=0.02)
    assert result["summary"][0]["p32"] == pytest.approx(jv, rel=0.05)

    api.analyse(tmp_path / "result.gpkg", tmp_path / "again.gpkg")
    assert read_layer(tmp_path / "again.gpkg", "sets").rows() == result["sets"]
    assert api.analyse(tmp_path / "result.gpkg", tmp_path / "two.gpkg", sets="2")["set_count"] == 2
    api.analyse(tmp_path / "result.gpkg", tmp_path / "range.gpkg", sets="150-30")
    mixed = read_layer(tmp_path / "range.gpkg", "sets").rows()[0]
    assert (mixed["set_id"], mixed["dip_deg"]) == (1, None)  # two planes have no one mean


@pytest.mark.parametrize("turns", [(-20, 20), (0, 35), (-30, 0, 30)])
def test_directions_on_different_parts_of_the_face_solve_a_set(tmp_path, turns):
    slope = Slope(facets(*turns), (70, 180))
    result = analysed(tmp_path, slope, on_panels(slope, WEDGE, len(turns))[0])
    assert {row["dip_deg"] for row in result["traces"]} == {None}
    # Dead flat panels that meet at an edge are joint faces themselves.
    sources = [row["plane_source"] for row in result["sets"]]
    assert sources == ["directions"] * 2 + ["facets"] * len(turns)
    assert {set_of(result, joint)["set_id"] for joint in WEDGE} == {1, 2}


def test_an_ambiguous_pairing_is_left_to_the_user(tmp_path):
    slope = Slope(facets(-45, 45), (70, 180))
    lines, numbers = on_panels(slope, WEDGE, 2)
    result = analysed(tmp_path, slope, lines)
    assert {row["dip_deg"] for row in result["sets"] if row["count"]} == {None}
    assert any("more than one way" in warning for warning in result["warnings"])
    slope.write_lines(tmp_path / "own.gpkg", lines, family=numbers)
    options = {"dsm": tmp_path / "dsm.tif", "set_field": "family", **slope.options}
    told = api.analyse(tmp_path / "own.gpkg", tmp_path / "told.gpkg", **options)
    assert {set_of(told, joint)["set_id"] for joint in WEDGE} == {1, 2}


@pytest.mark.parametrize(
    ("joints", "benches"),
    [((55, 30), (10, 60)), ((55, 50), (10, 60)), ((75, 30), (50, 80)), ((75, 50), (50, 80))],
)
def test_a_symmetric_wedge_on_benches_is_left_ambiguous(joints, benches):
    (dip, turn), rng = joints, np.random.default_rng(0)
    true = normal(dip, np.array([180 - turn, 180 + turn]))
    poles = np.repeat(true, 20, axis=0) + rng.normal(0, 0.02, (40, 3))
    faces = np.tile(normal(np.array(benches), 180), (20, 1))
    found = find_solved_sets(Lines(unit(np.cross(poles, faces)), faces))
    assert [(len(members), solution) for members, solution in found] == [(20, None), (20, None)]


def test_scattered_poles_give_back_their_sets_and_concentration():
    random, means = np.random.default_rng(0), normal([88, 40, 65], [100, 200, 330])
    scattered = np.repeat(means, 200, axis=0) + random.normal(size=(600, 3)) / np.sqrt(60)
    planes = TracePlanes.unknown(660)
    planes.pole[:] = unit(np.vstack([scattered, random.normal(size=(60, 3))]))
    planes.pole[:] *= random.choice([-1, 1], (660, 1))
    sets, _ = find_joint_sets(planes, np.zeros(660, int))
    assert len(sets) == 3
    for joints in sets:
        assert angle_between(means, joints.plane.pole).min() < 2.5
        assert joints.plane.k == pytest.approx(60, rel=0.2)


@pytest.mark.parametrize("count", [10, 60, 600])
def test_random_poles_have_no_sets(count):
    poles = unit(np.random.default_rng(count).normal(size=(count, 3)))
    assert len(find_mixture(Poles(poles)).means) == 0


def test_the_random_traces_between_sets_do_not_become_sets(tmp_path):
    slope, random = Slope(), np.random.default_rng(0)
    starts, turns = random.uniform(0.3, 2.7, (300, 2)), random.uniform(0, np.pi, 300)
    steps = 0.07 * np.column_stack([np.cos(turns), np.sin(turns)])
    lines = list(shapely.linestrings(np.stack([starts, starts + steps], axis=1)))
    lines += slope.traces((89, 0), 0.2) + slope.traces((89, 90), 0.2)
    assert analysed(tmp_path, slope, lines)["summary"][0]["set_count"] == 2


def test_lines_in_one_flat_face_never_solve_to_that_face():
    """Steps along the traces tilt the surface at each of them, as if the face had many parts."""
    turns, tilts = np.random.default_rng(0).uniform([[0], [-1]], [[np.pi], [1]], (2, 60))
    lines = np.column_stack([np.cos(turns), np.sin(turns), 0 * turns])
    faces = unit(np.column_stack([-tilts * np.sin(turns), tilts * np.cos(turns), 1 + 0 * turns]))
    assert [solution for _, solution in find_solved_sets(Lines(lines, faces)) if solution] == []


def test_a_set_of_flat_faces_does_not_thin_the_traces_of_an_upright_set():
    """A third of the traces run along steep ground, where a flat joint would leave the same."""
    planes = TracePlanes.unknown(30)
    planes.line[:] = (1, 0, 0)
    planes.face[:] = normal(np.where(np.arange(30) < 10, 50, 5), 180)
    flat = SetPlane(normal(2, 0), FACETS, 40, 100, 2)
    (upright,), _ = find_joint_sets(planes, np.ones(30, int), [flat])
    assert (len(upright.members), upright.plane) == (30, None)
