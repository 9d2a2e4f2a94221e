import numpy as np
import pytest

from fracture_mapper.analysis.facets.spacing import exposed_joints
from tests.faces import faces_on, squares
from tests.slopes import pole

PLANE = (40, 185)


@pytest.mark.parametrize("plane", [PLANE, (90, 20), (0, 0)])
@pytest.mark.parametrize(("spread", "error"), [(0, 0.3), (0, 1.5), (2, 0.5)])
def test_faces_on_one_plane_are_one_joint_and_the_gaps_are_between_joints(plane, spread, error):
    random = np.random.default_rng(0)
    offsets = np.cumsum(0.4 * random.lognormal(0, 0.4, 30))
    joints = exposed_joints(faces_on(random, plane, offsets, spread=spread, error=error))
    assert joints.gaps.mean == pytest.approx(np.diff(offsets).mean(), rel=0.1)
    assert len(joints.areas) == pytest.approx(30, rel=0.2)


@pytest.mark.parametrize(("spread", "each", "width"), [(5, 3, 4), (8, 3, 4), (0, 1, 10)])
def test_scattered_joints_and_sparse_faces_do_not_widen_the_spacing(spread, each, width):
    random, errors = np.random.default_rng(0), []
    for _ in range(10):
        offsets = np.cumsum(0.4 * random.lognormal(0, 0.4, 30))
        joints = exposed_joints(faces_on(random, PLANE, offsets, each, width, spread))
        errors.append(joints.gaps.mean / np.diff(offsets).mean())
    assert np.mean(errors) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("shown", [0.8, 0.6])
def test_joints_that_expose_nothing_are_counted_in_a_regular_set(shown):
    random = np.random.default_rng(1)
    offsets = np.cumsum(random.uniform(0.36, 0.44, 50))[random.random(50) < shown]
    assert np.diff(offsets).mean() > 0.48
    assert exposed_joints(faces_on(random, PLANE, offsets)).gaps.mean == pytest.approx(
        0.4, rel=0.05
    )


def test_no_gap_is_measured_from_one_outcrop_to_another():
    random = np.random.default_rng(2)
    offsets = np.array([0, 0.3, 0.75, 1.0, 40, 40.5, 40.7])
    assert exposed_joints(faces_on(random, PLANE, offsets)).gaps.mean == pytest.approx(
        0.34, rel=0.1
    )


def test_one_joint_has_an_extent_across_its_faces_but_no_spacing():
    along = np.cross(pole(*PLANE), [0.1, 0.2, 1])
    centres = np.outer([0, 2, 5], along / np.linalg.norm(along))
    joints = exposed_joints(squares(centres, np.tile(pole(*PLANE), (3, 1)), 1.0))
    assert joints.extents == pytest.approx([np.hypot(6, 1)])
    assert np.isnan(joints.gaps.mean)
