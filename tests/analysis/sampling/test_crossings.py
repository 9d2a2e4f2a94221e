import numpy as np
import pytest
import shapely

from fracture_mapper.analysis.sampling.crossings import (
    crossings,
    parallel_lines,
    set_spacings,
    terzaghi,
)
from tests.networks import SQUARE, analysed, lines_of, simulate, stored

NORTH = np.array([0.0, 1.0])


def upright(places):
    return lines_of([[(x, -1), (x, 11)] for x in places])


def test_crossings_come_in_order_and_once_at_a_vertex():
    lines = lines_of([[(6, 4), (8, 6)], [(2, 4), (2, 5), (2, 6)], [(4, 5), (4, 9)]])
    found = crossings(lines_of([[(0, 5), (2, 5), (10, 5)]]), lines)
    assert found.line.tolist() == [1, 2, 0]
    assert found.distance == pytest.approx([2, 4, 7])
    assert found.sine == pytest.approx([1, 1, 0.5**0.5])


def test_the_terzaghi_weight_is_held_at_15_degrees():
    assert terzaghi(np.sin(np.radians([90, 30, 2]))) == pytest.approx([1, 2, 3.8637], abs=1e-4)


def test_parallel_lines_cover_the_area_evenly():
    area = SQUARE.difference(shapely.box(2, 2, 6, 6))
    lines = parallel_lines(area, np.array([0.6, 0.8]), 0.05)
    assert shapely.length(lines).sum() * 0.05 == pytest.approx(area.area, rel=1e-3)


def test_no_spacing_is_measured_across_a_gap():
    area = SQUARE.difference(shapely.box(3.2, -1, 6.8, 11))
    spacings = set_spacings(upright([1, 1.5, 2, 2.5, 3, 7, 7.5, 8]), area, NORTH)
    assert spacings.widths == pytest.approx(0.5)


def test_spacing_is_not_biased_low_in_a_narrow_window():
    rng = np.random.default_rng(0)
    lines = simulate(rng, 150, 0, 0, 2, 2)
    strips = shapely.MultiPolygon([shapely.box(x, 0, x + 14, 150) for x in range(0, 150, 15)])
    spacings = set_spacings(lines, strips, NORTH)
    assert spacings.widths.mean() < 1.75
    assert spacings.mean == pytest.approx(2, rel=0.05)


def test_long_closely_spaced_beds_keep_their_spacing_and_classes(tmp_path):
    result = analysed(tmp_path, upright(np.arange(1, 9, 0.04)))
    (row,) = stored(result, "sets").rows()
    assert (row["count"], row["spacing_class"], row["persistence"]) == (200, "very close", "high")
    assert (row["spacing_m"], row["spacing_median_m"]) == pytest.approx((0.04, 0.04))
    assert row["mean_length_m"] is None  # no end was seen


def test_crossings_are_the_same_when_few_lines_are_searched_at_a_time(monkeypatch):
    lines = shapely.linestrings(np.random.default_rng(0).uniform(0, 10, (50, 4, 2)))
    whole = crossings(lines[:5], lines[5:])
    monkeypatch.setattr("fracture_mapper.analysis.sampling.crossings._VERTICES", 20)
    batched = crossings(lines[:5], lines[5:])
    assert batched.line.tolist() == whole.line.tolist()
    assert batched.points.tolist() == whole.points.tolist()
