import numpy as np
import pytest
import shapely

from fracture_mapper.analysis.sets.bends import Bends
from fracture_mapper.analysis.sets.rules import SetRule
from tests.networks import mixed


def knees(first, second, lengths):
    """The directions, lengths and bends of traces that run half each way, clockwise from y."""
    halves = lengths[:, None] / 2 * 1j * np.exp(-1j * np.radians(np.column_stack([first, second])))
    points = np.cumsum(np.column_stack([np.zeros(len(lengths)), halves]), axis=1)
    lines = shapely.linestrings(points.real, points.imag)
    angles = np.degrees(np.arctan2(points[:, -1].real, points[:, -1].imag)) % 180
    return angles, lengths, Bends.of(lines, np.arange(len(lines)), len(lines))


def test_only_a_trace_that_turns_has_two_stretches():
    pieces = [
        [(0, 0), (0, 2)],  # the first trace is parted by cover
        [(0, 2.5), (0, 3), (4, 3)],
        [(0, 0), (0.1, 2), (0, 4)],
        [(0, 0), (0, 9), (1, 9)],  # a hook
        [(0, 0), (1, 0), (1, 1), (0, 0)],
    ]
    bends = Bends.of(np.array(list(map(shapely.LineString, pieces))), np.array([0, 0, 1, 3, 4]), 5)
    angles, lengths = bends.stretches(np.array([53.13, 0, 0, 6, 0]), np.array([7.0, 4, 1, 10, 3]))
    assert angles == pytest.approx([0, 90, 0, 0, 6, 0], abs=0.01)
    assert lengths == pytest.approx([3, 4, 4, 1, 10, 3])


def test_traces_that_turn_into_a_lesser_set_speak_for_it():
    rng = np.random.default_rng(0)
    straight = np.r_[rng.normal(80, 5, 40), np.linspace(21, 39, 5), np.linspace(105, 230, 10)]
    first, second = np.r_[straight, rng.normal(95, 3, 6)], np.r_[straight, rng.normal(35, 3, 6)]
    angles, lengths, bends = knees(first, second, np.r_[np.ones(45), np.full(10, 0.8), [2] * 6])
    assert SetRule().apply(angles, lengths).doubtful == [2]
    assert SetRule().apply(angles, lengths, bends).fewest == 2


@pytest.mark.parametrize("turn", [30, 60])
def test_the_limbs_of_curved_joints_are_not_two_sets(turn):
    angles, lengths = mixed(np.random.default_rng(0), [(20, 5, 40), (110, 5, 30)])
    sets = SetRule().apply(*knees(angles - turn / 2, angles + turn / 2, lengths))
    assert sets.ids.max() == 2
    assert [len({*sets.ids[:40]}), len({*sets.ids[40:70]})] == [1, 1]
