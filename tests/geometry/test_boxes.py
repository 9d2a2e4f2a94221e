import numpy as np
import pytest
import shapely

from fracture_mapper.geometry import boxes
from fracture_mapper.geometry.polylines import Polylines


@pytest.fixture
def small_strips(monkeypatch):
    monkeypatch.setattr(boxes, "INDEXED", 7)
    monkeypatch.setattr(boxes, "SEARCHED", 5)


def wandering(seed, count, vertices, step):
    random = np.random.default_rng(seed)
    moves = random.normal(0, step, (count, vertices, 2))
    moves[:, 3] = 0  # a doubled vertex
    return shapely.linestrings(random.uniform(0, 50, (count, 1, 2)) + moves.cumsum(axis=1))


def test_each_pair_that_meets_is_found_once(small_strips):
    these, those = (shapely.envelope(wandering(seed, 60, 5, 3)) for seed in (1, 2))
    corners = (shapely.bounds(each).reshape(-1, 2, 2) for each in (these, those))
    found = [pair for _, a, b in boxes.meeting(*corners) for pair in np.c_[a, b].tolist()]
    assert sorted(found) == np.argwhere(shapely.intersects(these[:, None], those)).tolist()


@pytest.mark.parametrize("step", [0.3, 2, 20])
def test_lines_of_any_fineness_cross_where_an_overlay_says(small_strips, step):
    ours, theirs = wandering(1, 40, 30, 2), wandering(2, 15, 20, step)
    paths = Polylines.of(ours)
    found = paths.point_at(paths.crossings(Polylines.of(theirs))[0])
    wanted = shapely.get_coordinates(shapely.intersection(ours[:, None], theirs))
    assert len(wanted) > 10
    assert np.sort(found, axis=0) == pytest.approx(np.sort(wanted, axis=0))


def test_the_nearest_line_is_found_whichever_strip_it_is_in(small_strips):
    lines, points = wandering(1, 30, 20, 1), np.random.default_rng(0).uniform(0, 50, (200, 2))
    wanted = shapely.distance(shapely.points(points), shapely.multilinestrings(lines))
    found = Polylines.of(lines).nearest(points, 4)[1]
    assert found == pytest.approx(np.where(wanted <= 4, wanted, np.nan), nan_ok=True)
