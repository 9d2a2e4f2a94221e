import numpy as np

from fracture_mapper.core.progress import Progress
from fracture_mapper.surfaces.cameras.pairs import MOST_TRIES, likeness, link


def survey(places):
    """The largest group and the pairs tried, for photos that each see a unit square of ground."""
    rng = np.random.default_rng(0)
    low, high = places.min(axis=0) - 0.5, places.max(axis=0) + 0.5
    spots = rng.uniform(low, high, (round(100 * np.prod(high - low)), 2))
    looks = rng.exponential(30, (len(spots), 128))
    seen = [np.flatnonzero((np.abs(spots - place) < 0.5).all(axis=1)) for place in places]
    noisy = [looks[own] * rng.uniform(0.7, 1.3, (len(own), 128)) for own in seen]
    tried = {}

    def overlap(a, b):
        assert (a, b) not in tried
        tried[a, b] = len(np.intersect1d(seen[a], seen[b])) >= 15
        return tried[a, b]

    votes = likeness(Progress(), [np.uint8(np.minimum(own, 255)) for own in noisy])
    return link(Progress(), votes, overlap), tried


def test_strips_are_tied_across_whatever_the_order_of_the_photos():
    """The photos of a strip overlap by nine tenths, and the strips by only a third."""
    places = np.array([(0.1 * along, 0.65 * strip) for strip in range(3) for along in range(30)])
    places = np.random.default_rng(1).permutation(places)
    group, tried = survey(places)
    assert len(group) == len(places)
    assert len(tried) <= MOST_TRIES * len(places) < len(places) ** 2 / 8
    across = [pair for pair, linked in tried.items() if linked and np.ptp(places[pair, 1]) > 0]
    assert len(across) >= 8
    assert np.ptp(places[np.ravel(across), 0]) > 2.5


def test_bursts_from_a_few_spots_are_tied_to_each_other():
    places = np.repeat([(0.4 * spot, 0) for spot in range(4)], 12, axis=0)
    assert len(survey(places)[0]) == len(places)
