from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fracture_mapper.tracing.chains import FREE, Chains, best_partners, partners


@given(st.permutations(range(24)), st.integers(0, 12))
def test_chains_pass_through_every_piece_once_along_the_joins(ends, joins):
    partner = partners(np.array(ends[:joins], int), np.array(ends[12 : 12 + joins], int), 24)
    chains = Chains.of(partner)
    assert sorted(chains.entries // 2) == list(range(12))
    for chain in np.split(chains.entries, np.cumsum(chains.sizes)[:-1]):
        assert all(partner[before ^ 1] == after for before, after in pairwise(chain))
        assert partner[chain[-1] ^ 1] in (FREE, chain[0])


def test_the_best_join_gives_way_to_two_that_are_better_together():
    a, b = np.array([0, 1, 2]), np.array([1, 2, 3])
    assert best_partners(a, b, np.array([0.7, 0.9, 0.7]), 4).tolist() == [1, 0, 3, 2]


def test_an_odd_ring_of_joins_keeps_its_best():
    a, b = np.array([0, 1, 0]), np.array([1, 2, 2])
    assert best_partners(a, b, np.array([0.8, 0.9, 0.7]), 3).tolist() == [FREE, 2, 1]


@given(st.lists(st.floats(0.01, 1), min_size=9, max_size=9))
def test_facing_ends_get_the_greatest_total(gains):
    a, b, gain = np.repeat([0, 1, 2], 3), np.tile([3, 4, 5], 3), np.array(gains)
    best = max(
        gain[list(some)].sum()
        for some in combinations(range(9), 3)
        if len({*a[list(some)], *b[list(some)]}) == 6
    )
    assert gain[best_partners(a, b, gain, 6)[a] == b].sum() == pytest.approx(best, abs=1e-4)
