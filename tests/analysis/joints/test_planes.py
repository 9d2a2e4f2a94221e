from dataclasses import replace

import numpy as np
import pytest
import shapely
from scipy import ndimage

from fracture_mapper import api
from fracture_mapper.io.vectors import read_layer
from tests.slopes import Slope, analysed, apart, facets, flat, plane_of, pole, rough, wiggled


def across(count=9):
    return [shapely.LineString([(0.4, y), (3.6, y + 0.1)]) for y in np.linspace(0.4, 2.5, count)]


@pytest.mark.parametrize(
    ("face", "joint"),
    [
        (None, (60, 40)),
        (None, (89, 130)),
        ((60, 180), (55, 130)),
        ((60, 180), (45, 185)),
        ((90, 75), (30, 75)),
        ((45, 315), (80, 200)),
        ((100, 300), (70, 20)),
    ],
)
def test_well_exposed_traces_give_their_pole(tmp_path, face, joint):
    slope = Slope(face=face)
    traces = analysed(tmp_path, slope, slope.traces(joint, 0.3, shortest=1.5))["traces"]
    assert len(traces) >= 3
    for row in traces:
        assert apart(plane_of(row), joint) < min(row["plane_error_deg"], 1)
        assert row["plane_quality"] > 0.8


@pytest.mark.parametrize("relief", [flat, lambda x, y: 0.8 * x + 0.5 * y])
@pytest.mark.parametrize("blur", [0, 3])
def test_traces_on_a_flat_face_have_no_plane(tmp_path, relief, blur):
    slope = Slope(relief, (70, 180))
    noise = ndimage.gaussian_filter(Slope(flat).heights(), blur)
    heights = slope.heights(noise=0) + 0.004 * noise / noise.std()
    lines = [wiggled(line, 0.012 * n, n) for n, line in enumerate(across())]
    result = analysed(tmp_path, slope, lines, heights)
    for row in result["traces"]:
        assert plane_of(row) == (None, None)
        assert row["plunge_deg"] is not None
    assert [row["dip_deg"] for row in result["sets"]] == [None] * len(result["sets"])
    assert result["summary"][0]["jv"] is None


def test_a_straight_trace_keeps_its_trend_and_plunge(tmp_path):
    slope, line = Slope(flat, (60, 135)), shapely.LineString([(2, 0.5), (2, 2.5)])
    (draped,) = analysed(tmp_path, slope, [line])["traces"]
    api.analyse(tmp_path / "lines.gpkg", tmp_path / "flat.gpkg", face="60/135")
    (projected,) = read_layer(tmp_path / "flat.gpkg", "traces").rows()
    for row in (draped, projected):
        assert (row["plunge_deg"], row["trend_deg"]) == pytest.approx((60, 135), abs=0.2)


def test_a_bush_neither_spoils_a_plane_nor_makes_one(tmp_path):
    for name, slope, lines in (
        ("rough", Slope(), Slope().traces((60, 10), 0.4, shortest=3.5)),
        ("flat", Slope(flat), across()),
    ):
        heights = slope.heights()
        heights[:, 350:450] += 0.5
        traces = analysed(tmp_path / name, slope, lines, heights)["traces"]
        if name == "rough":
            assert max(apart(plane_of(row), (60, 10)) for row in traces) < 1
        else:
            assert {row["dip_deg"] for row in traces} == {None}


def test_a_trace_that_only_just_rounds_a_corner_has_a_plane(tmp_path):
    slope = Slope(facets(0, 0, 0, 0, 40), (70, 180))
    lines = [line for line in slope.traces((35, 170), 0.3) if line.bounds[2] - line.bounds[0] > 3.9]
    traces = analysed(tmp_path, slope, lines)["traces"]
    assert max(apart(plane_of(row), (35, 170)) for row in traces) < 1


def test_the_stated_error_covers_that_of_roughly_drawn_traces(tmp_path):
    slope = Slope()
    lines = [wiggled(line, 0.005, n) for n, line in enumerate(slope.traces((60, 40), 0.08))]
    fitted = [row for row in analysed(tmp_path, slope, lines)["traces"] if row["dip_deg"]]
    assert len(fitted) > 0.8 * len(lines)
    assert np.mean([apart(plane_of(r), (60, 40)) <= r["plane_error_deg"] for r in fitted]) >= 0.9


def test_drawing_direction_does_not_matter(tmp_path):
    slope = Slope()
    lines = [wiggled(line, 0.003, n) for n, line in enumerate(slope.traces((60, 40), 0.5, 2))]
    forth = analysed(tmp_path / "forth", slope, lines)["traces"]
    back = analysed(tmp_path / "back", slope, list(shapely.reverse(lines)))["traces"]
    for one, other in zip(forth, back, strict=True):
        assert apart(plane_of(one), plane_of(other)) < 0.01
        assert one["length_m"] == pytest.approx(other["length_m"])


def test_a_stated_noise_raises_the_relief_that_is_needed(tmp_path):
    slope = Slope()
    traces = analysed(tmp_path, slope, slope.traces((60, 40), 0.5), dsm_noise=0.1)["traces"]
    assert {row["dip_deg"] for row in traces} == {None}


def test_the_lips_of_flat_slabs_give_neither_the_face_nor_extra_length(tmp_path):
    def lip(x):
        return 0.08 * np.sin(5 * x)

    slope = Slope(lambda x, y: 0.1 * (np.floor(2 * (y - lip(x))) % 2), (70, 180))
    x = np.linspace(0.2, 3.8, 400)
    lines = [shapely.LineString(np.column_stack([x, y + lip(x)])) for y in (0.5, 1, 1.5, 2, 2.5)]
    lines = [wiggled(line, 0.002, seed) for seed, line in enumerate(lines)]
    result = analysed(tmp_path, slope, lines)
    traced, slabs = result["sets"]
    assert {row["dip_deg"] for row in [*result["traces"], traced]} == {None}
    assert (slabs["count"], slabs["plane_source"], round(slabs["dip_deg"])) == (0, "facets", 70)
    lengths = [row["length_m"] for row in result["traces"]]
    assert lengths == pytest.approx(shapely.length(lines), rel=0.01)


def test_a_marginal_plane_needs_another_to_bear_it_out(tmp_path):
    slope = Slope(lambda x, y: 0.025 * np.sin(8 * x), (70, 180))
    lines = slope.traces((40, 180), 0.2, shortest=3.5)
    together = analysed(tmp_path / "all", slope, lines, dsm_noise=0.005)["traces"]
    assert max(apart(plane_of(row), (40, 180)) for row in together) < 2
    (alone,) = analysed(tmp_path / "one", slope, lines[:1], dsm_noise=0.005)["traces"]
    assert (alone["dip_deg"], alone["plane_error_deg"]) == (None, None)


@pytest.mark.parametrize("hidden", [False, True])
def test_two_joints_traced_as_one_across_a_step_stay_in_their_set(tmp_path, hidden):
    """The step is just so high that each joint above it lines up with its neighbour below."""
    joint, spacing, whole = (55, 130), 0.7, Slope(face=(70, 180))
    step = spacing / (whole.axes @ pole(*joint))[2]
    stepped = replace(whole, relief=lambda x, y: rough(x, y) + step * ((y > 1.5) & (x < 2.2)))
    heights = stepped.heights()
    if hidden:  # as under an overhang
        heights[300:310, :440] = np.nan
    result = analysed(tmp_path, stepped, whole.traces(joint, spacing), heights)
    assert any(row["dip_deg"] is None and row["length_m"] > 3 for row in result["traces"])
    assert {row["set_id"] for row in result["traces"]} == {1}
    for row in result["traces"]:
        assert apart((90 + row["plunge_deg"], row["trend_deg"]), joint) > 87
