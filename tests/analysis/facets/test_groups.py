import numpy as np
import pytest

from fracture_mapper.analysis.facets.groups import group_faces
from fracture_mapper.geometry.poles import angle_between
from tests.faces import SETS, crowd, faces_on, loose_faces, scattered, squares
from tests.slopes import pole


@pytest.mark.parametrize(("count", "spread"), [(5, 1), (15, 5), (80, 10)])
@pytest.mark.parametrize("planes", [SETS, ((90, 10),), ((2, 0), (88, 95), (60, 200), (35, 200))])
def test_sets_stand_out_from_random_faces(planes, count, spread):
    random = np.random.default_rng(1)
    spread = min(spread, 4) if len(planes) == 4 else spread  # two of them are close
    poles = [scattered(random, plane, count, spread) for plane in planes]
    groups = group_faces(loose_faces(random, np.vstack([*poles, crowd(random, count // 2, 40)])))
    assert len(groups) == len(planes)
    for plane in planes:
        assert min(angle_between(group.pole, pole(*plane)) for group in groups) < 4


@pytest.mark.parametrize("count", [4, 20, 150])
def test_random_faces_make_no_set_though_they_crowd_round_the_slope(count):
    random = np.random.default_rng(2)
    runs = [group_faces(loose_faces(random, crowd(random, count, 30))) for _ in range(20)]
    assert sum(map(bool, runs)) <= 1


@pytest.mark.parametrize("count", [5, 10])
def test_loose_sets_of_a_few_faces_are_found_whole(count):
    random, whole = np.random.default_rng(5), 0
    for _ in range(20):
        poles = np.vstack([scattered(random, plane, count, 8) for plane in SETS])
        groups = group_faces(loose_faces(random, poles))
        whole += len(groups) == 3 and sum(len(g.members) for g in groups) >= 0.9 * len(poles)
    assert whole >= 16


def test_the_pieces_of_one_joint_are_no_set():
    assert group_faces(faces_on(np.random.default_rng(0), SETS[0], [0], each=12, error=0.1)) == []


def test_a_few_large_faces_are_a_set_among_many_small_random_ones():
    random = np.random.default_rng(3)
    poles = np.vstack([scattered(random, (55, 175), 14, 5), crowd(random, 400, 30)])
    sides = np.where(np.arange(len(poles)) < 14, 2.0, 0.3)
    (group,) = group_faces(squares(random.random((len(poles), 3)) * 30, poles, sides))
    assert angle_between(group.pole, pole(55, 175)) < 4


def test_a_given_number_of_sets_is_found_however_weak():
    random = np.random.default_rng(4)
    assert len(group_faces(loose_faces(random, crowd(random, 60, 35)), 3)) == 3
