"""The search itself, on costs that are known exactly."""

import tracemalloc

import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st

from fracture_mapper.tracing.following import follow_line


def valley(distance):
    return np.float32(1 - np.exp(-(distance**2) / 4))


@given(st.floats(0, 2 * np.pi), st.floats(60, 1500), st.floats(-0.15, 0.15), st.floats(-8, 8))
def test_an_arc_is_found_at_any_angle_and_size(angle, length, bow, astray):
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])

    def off(points):
        x, y = np.moveaxis(points @ turn.T, -1, 0)
        return y - bow * length * np.sin(x / length * np.pi)

    def costs(points, cell):
        return valley(np.maximum(np.abs(off(points)) - cell // 2, 0))

    line = follow_line(np.array([[0, astray], [length, -astray]]) @ turn, costs)
    assert np.abs(off(shapely.get_coordinates(shapely.LineString(line).segmentize(2)))).max() < 2


def test_clicks_on_a_faint_fracture_keep_to_it_beside_a_bold_one():
    def costs(points, cell):
        return np.minimum(0.15 + 0.85 * valley(points[..., 1]), valley(points[..., 1] - 10))

    assert np.abs(follow_line(np.array([[0.0, 0], [120, 0]]), costs)[:, 1]).max() < 1


def test_a_very_long_line_needs_little_memory():
    rough = np.column_stack([np.arange(0, 30_001, 300), np.full(101, 5.0)])
    tracemalloc.start()
    line = follow_line(rough, lambda points, cell: valley(points[..., 1]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.abs(line[:, 1]).max() < 1
    assert peak < 30e6  # every step's totals would be 80 MB
