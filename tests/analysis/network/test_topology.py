from collections import Counter

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely import affinity

from fracture_mapper.analysis.network.near_misses import find_near_misses
from fracture_mapper.analysis.network.topology import build_network
from fracture_mapper.core import arrays
from fracture_mapper.geometry.clipping import clip
from tests.networks import SMALL, SQUARE, lines_of

HOST = [(1, 5), (9, 5)]
LATTICE_POINTS = st.tuples(st.integers(-1, 11), st.integers(-1, 11))


def network(lines, area=SQUARE, tolerance=0.01):
    return build_network(lines_of(lines), area, tolerance)


def nodes(net):
    return "".join(sorted(net.node_kinds))


def ends(net):
    return ["".join(pair) for pair in net.ends]


def wiggly(seed, count=40):
    rng = np.random.default_rng(seed)
    steps = rng.normal(0, 0.8, (count, 1, 2)) + rng.normal(0, 0.3, (count, 5, 2))
    return shapely.linestrings(rng.uniform(0, 10, (count, 1, 2)) + np.cumsum(steps, axis=1))


def test_a_small_network_is_classed():
    net = network(SMALL)
    assert nodes(net) == "EEIIIIIXY"
    assert Counter(net.branch_kinds) == {"CI": 3, "CE": 2, "CC": 1, "II": 1}
    assert ends(net) == ["xx", "rr", "dr", "rr"]
    assert shapely.length(net.branches[net.branch_line == 0]) == pytest.approx([3, 3, 4])


@pytest.mark.parametrize("miss", [-0.009, 0, 0.009])
@pytest.mark.parametrize("lean", [0, 1, 3])
def test_an_end_within_the_tolerance_abuts_and_lies_on_its_host(miss, lean):
    net = network([HOST, [(4 + lean, 6), (4, 5 + miss)]])
    assert nodes(net) == "IIIY"
    assert net.lines[1].coords[-1][1] == pytest.approx(5, abs=1e-7)
    assert net.lines[0].equals(shapely.LineString(HOST))


@pytest.mark.parametrize(
    ("other", "kinds", "miss", "gap"),
    [
        ([(4, 8), (4, 5.03)], "IIII", "undershoot", 0.03),
        ([(4, 8), (4, 4.97)], "IIIIX", "overshoot", 0.03),
        ([(9.03, 5), (9.8, 5)], "IIII", "end to end", 0.03),
        ([(9, 5), (9.8, 5.1)], "III", "end to end", 0),
        ([(2, 5), (4, 5)], "II", "overlap", 2),
    ],
)
def test_near_misses_are_listed_once(other, kinds, miss, gap):
    net = network([HOST, other])
    misses = find_near_misses(net)
    assert nodes(net) == kinds
    assert misses.kinds.tolist() == [miss]
    assert misses.gaps == pytest.approx([gap])
    assert set(misses.traces[0]) == {0, 1}


def test_a_trace_drawn_twice_counts_once():
    bent = [(1, 4), (5, 5), (9, 4)]
    net = network([bent, bent[::-1], [(5, 5), (5, 8)], [(3, 1), (3, 8)]])
    assert nodes(net) == "IIIIIXY"
    assert len(net.lines) == 3


@pytest.mark.parametrize(
    ("other", "total"),
    [
        ([(2, 5.005), (8, 5.005)], 8),
        ([(9, 4.996), (7, 5.008), (4, 4.992), (1, 5.004)], 8),
        ([(5, 5.005), (9.5, 5.005)], 8.5),
        ([(2, 5.015), (8, 5.015)], 14),
        ([(2, 5), (3, 5.5), (4, 5), (6, 5), (8, 5)], 8 + 5**0.5),
    ],
)
def test_what_is_drawn_twice_within_the_tolerance_counts_once(other, total):
    assert shapely.length(network([HOST, other]).lines).sum() == pytest.approx(total, abs=0.01)


def test_copies_are_crossed_once_even_at_a_slant():
    copies = [[(1, 5 + shift), (9, 5 + shift)] for shift in (0, 0.004, 0.008)]
    net = network([*copies, [(2, 4.7), (8, 5.3)]])
    assert nodes(net) == "IIIIX"
    assert len(net.lines) == 2


def test_abutments_from_both_sides_at_one_place_are_a_crossing():
    assert nodes(network([HOST, [(4, 8), (4, 5)], [(4.005, 5), (4, 2)]])) == "IIIIX"


def test_a_trace_can_cross_and_abut_itself():
    assert nodes(network([[(1, 2), (6, 2), (6, 4), (4, 4), (4, 1)]])) == "IIX"
    assert nodes(network([[(1, 2), (6, 2), (6, 4), (4, 4), (4, 2.005)]])) == "IY"


def test_a_crossing_at_shared_and_repeated_vertices_is_one_node():
    net = network([[(1, 5), (5, 5), (5, 5), (9, 5)], [(5, 1), (5, 5), (5, 9)]])
    assert nodes(net) == "IIIIX"


def test_a_hole_cuts_and_censors():
    net = network([HOST], SQUARE.difference(shapely.box(4, 4, 6, 6)))
    assert ends(net) == ["rx", "xr"]
    assert net.trace.tolist() == [0, 0]


def test_a_trace_along_the_edge_is_kept_and_a_sliver_is_not():
    net = network([[(-2, 0), (12, 0)], [(5, 9.995), (5, 12)], [(20, 20), (21, 21)]])
    assert net.trace.tolist() == [0]
    assert net.lines[0].length == pytest.approx(10)


@given(st.integers(0, 10_000))
def test_clipping_and_crossings_agree_with_geos(seed):
    lines, area = wiggly(seed), SQUARE.difference(shapely.Point(5, 5).buffer(2))
    pieces, line = clip(lines, area)
    inside = np.bincount(line, shapely.length(pieces), len(lines))
    assert inside == pytest.approx(shapely.length(shapely.intersection(lines, area)))
    noded = shapely.get_parts(shapely.union_all(pieces))
    assert len(build_network(lines, area, 1e-7).branches) == len(noded)


def test_the_network_is_the_same_in_small_batches(monkeypatch):
    lines = np.append(wiggly(0), wiggly(0)[:3])  # with copies
    whole = build_network(lines, SQUARE, 0.02)
    branches, gaps = whole.branches, find_near_misses(whole).gaps
    monkeypatch.setattr(arrays, "BATCH", 7)
    batched = build_network(lines, SQUARE, 0.02)
    assert shapely.equals_exact(batched.lines, whole.lines).all()
    assert shapely.equals_exact(batched.branches, branches).all()
    assert find_near_misses(batched).gaps.tolist() == gaps.tolist()


def test_any_branches_can_be_cut_from_their_lines():
    net = build_network(wiggly(1), SQUARE, 0.02)
    some = np.arange(len(net.branch_line))[::-3]
    paths = net.branch_paths(some)
    assert shapely.equals_exact(paths.lines(), net.branches[some]).all()
    assert (paths.points[np.c_[paths.first, paths.last]] == net.nodes[net.branch_nodes[some]]).all()


@given(st.integers(0, 10_000), st.floats(0, 360), st.sampled_from([1, -1]))
def test_the_network_ignores_rotation_mirroring_order_and_direction(seed, angle, mirror):
    def moved(shape):
        return affinity.rotate(affinity.scale(shape, mirror, origin=(0, 0)), angle, (0, 0))

    lines = wiggly(seed)
    first = build_network(lines, SQUARE, 0.02)
    second = network([moved(line).reverse() for line in lines[::-1]], moved(SQUARE), 0.02)
    assert nodes(first) == nodes(second)
    assert Counter(first.branch_kinds) == Counter(second.branch_kinds)
    total = shapely.length(first.lines).sum()
    assert shapely.length(second.lines).sum() == pytest.approx(total, rel=1e-4)
    assert shapely.length(first.branches).sum() == pytest.approx(total, rel=2e-3)


@given(st.lists(st.lists(LATTICE_POINTS, min_size=2, max_size=5), max_size=12))
def test_lines_on_a_lattice_with_every_coincidence_give_a_sound_network(vertices):
    lines = lines_of(
        [line for line in vertices if len(set(line)) > 1 and shapely.LineString(line).is_simple]
    )
    net = build_network(lines, SQUARE, 1e-4)
    drawn = shapely.union_all(shapely.intersection(lines, SQUARE)).length if len(lines) else 0
    assert shapely.length(net.branches).sum() == pytest.approx(drawn, rel=1e-3)
    assert np.bincount(net.branch_nodes.ravel()).tolist() == net.degrees.tolist()
    assert np.isfinite(find_near_misses(net).gaps).all()
