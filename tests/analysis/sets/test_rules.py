import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from fracture_mapper import api
from fracture_mapper.analysis.sets.directions import find_sets, mean_and_spread, separation
from fracture_mapper.analysis.sets.rules import SetRule
from fracture_mapper.core.errors import OptionError
from tests.networks import SMALL, analysed, mixed, simulate, stored, values


def test_directions_are_axial():
    mean, spread = mean_and_spread(np.array([175.0, 5, 170, 10]), np.ones(4))
    assert mean == pytest.approx(0, abs=1e-9)
    assert np.exp(-(np.radians(2 * spread) ** 2) / 2) == pytest.approx(0.9623, abs=1e-4)


@pytest.mark.parametrize(
    ("sets", "random"),
    [
        ([(179, 10, 600)], 0),
        ([(20, 4, 300), (45, 4, 300)], 0),
        ([(1, 5, 500), (60, 6, 300)], 200),
        ([(0, 8, 500), (60, 8, 500), (120, 8, 500)], 0),
        ([(10, 5, 400), (55, 5, 400), (100, 5, 300), (145, 5, 200)], 100),
    ],
)
def test_sets_and_their_number_are_found(sets, random):
    angles, lengths = mixed(np.random.default_rng(3), sets, random)
    labels = find_sets(angles, lengths).labels
    means = [mean_and_spread(angles[labels == n], lengths[labels == n])[0] for n in {*labels} - {0}]
    assert len(means) == len(sets)
    assert all(separation(means, mean).min() < 1 for mean, _, _ in sets)
    assert (labels == 0).sum() >= 0.2 * random


@pytest.mark.parametrize(
    "sets",
    [
        [(30, 0, 2)],
        [(0, 0, 2), (90, 0, 2)],
        [(179, 1, 3), (80, 1, 2)],
        [(0, 0.5, 5), (60, 0.5, 4), (120, 0.5, 3)],
        [(0, 2, 3), (45, 2, 3), (90, 2, 3), (135, 2, 3)],
    ],
)
def test_a_few_parallel_traces_are_a_set(sets):
    ids = SetRule().apply(*mixed(np.random.default_rng(0), sets)).ids
    planted = np.repeat(np.arange(len(sets)), [count for *_, count in sets])
    assert ids.all()
    assert len({*ids}) == len({*zip(ids, planted, strict=True)}) == len(sets)


def test_two_broad_sets_show_in_a_small_sample():
    rng = np.random.default_rng(0)
    samples = (mixed(rng, [(0, 8, 16), (90, 14, 14)], 6) for _ in range(40))
    assert np.mean([SetRule().apply(*sample).ids.max() == 2 for sample in samples]) >= 0.6


@pytest.mark.parametrize("seed", range(5))
def test_the_tails_of_wide_sets_are_not_taken_for_random_traces(seed):
    sets = [(5, 12, 300), (65, 12, 250), (125, 12, 200)]
    ids = SetRule().apply(*mixed(np.random.default_rng(seed), sets)).ids
    assert ids.max() == 3
    assert np.mean(ids == 0) < 0.03


def test_a_narrow_core_keeps_its_shoulders():
    angles, lengths = mixed(np.random.default_rng(0), [(80, 1.5, 60), (80, 8, 40)], 30)
    ids = SetRule().apply(angles, lengths).ids
    assert ids.max() == 1
    assert np.mean(ids[60:100] == 1) > 0.9


def test_lesser_sets_that_pass_for_random_are_allowed_for():
    rng, lesser = np.random.default_rng(5), [(157, 10, 18), (26, 10, 18)]
    found = [SetRule().apply(*mixed(rng, [(75, 12, 50), *lesser], 9)) for _ in range(20)]
    assert any(sets.count == 1 and not sets.possible for sets in found)
    assert min(sets.most for sets in found) == 3
    assert SetRule().apply(*mixed(rng, [(40, 8, 300)], 300)).most == 1


def test_a_tunnel_faces_broad_sets_are_not_left_random(shared, tmp_path):
    photo = shared / "data/validation/tunnel_faces/images/004.jpg"
    sets = stored(api.map(photo, tmp_path / "face.gpkg", pixel_size=0.005), "sets")
    own = sets["set_id"] > 0
    assert sets["length_share"][own].sum() > 0.6
    assert sets["spread_deg"][own].max() > 10


def test_one_very_broad_set_is_not_cut_up_but_may_be_two():
    sets = SetRule().apply(*mixed(np.random.default_rng(0), [(40, 25, 3000)]))
    assert (sets.fewest, sets.ids.max(), sets.most) == (1, 1, 2)


def test_the_order_of_the_traces_does_not_matter():
    angles, lengths = mixed(np.random.default_rng(2), [(10, 8, 30), (80, 9, 10)], 20)
    forward, back = SetRule().apply(angles, lengths), SetRule().apply(angles[::-1], lengths[::-1])
    assert (forward.ids.tolist(), forward.chances) == (back.ids[::-1].tolist(), back.chances)


@pytest.mark.parametrize("count", [10, 20, 200, 5000])
def test_isotropic_directions_seldom_give_a_set(count):
    rng = np.random.default_rng(0)
    assert sum(find_sets(*mixed(rng, [], count)).labels.any() for _ in range(40)) <= (
        4 if count < 100 else 1
    )


@settings(max_examples=8)
@given(st.floats(0, 180), st.sampled_from([1, -1]))
def test_sets_turn_with_the_map(turn, mirror):
    angles, lengths = mixed(np.random.default_rng(1), [(10, 6, 200), (80, 9, 100)], 30)
    before = SetRule().apply(angles, lengths).ids
    after = SetRule().apply((mirror * angles + turn) % 180, lengths).ids
    assert (before == after).mean() > 0.99


@pytest.mark.parametrize("count", [1, 2, 3, 5])
def test_a_given_number_of_sets_is_made(count):
    angles, lengths = mixed(np.random.default_rng(1), [(10, 6, 200), (80, 9, 100)])
    ids = SetRule.parse(str(count)).apply(angles, lengths).ids
    assert set(ids) - {0} == set(range(1, count + 1))
    assert np.all(np.diff(np.bincount(ids, lengths)[1:]) <= 0)


def test_ranges_wrap_through_zero_and_bins_cover_everything():
    angles, lengths = np.array([175.0, 5, 20, 45, 60, 110, np.nan]), np.array([1, 1, 1, 1, 9, 1, 1])
    sets = SetRule.parse("160-20, 60-110").apply(angles, lengths)
    assert sets.ids.tolist() == [2, 2, 2, 0, 1, 1, 0]
    assert sets.ranges == {1: "60-110", 2: "160-20"}
    assert SetRule.parse("bins60").apply(angles, lengths).ids.tolist() == [3, 2, 2, 2, 1, 1, 0]
    assert SetRule.parse("340-20").apply(angles, lengths).ids.tolist() == [1, 1, 1, 0, 0, 0, 0]


@pytest.mark.parametrize("rule", ["0", "many", "10-50,40-90", "170-30,200-220", "10-10", "bins45"])
def test_a_bad_rule_is_refused(rule):
    with pytest.raises(OptionError, match="--sets"):
        SetRule.parse(rule)


def test_a_field_names_the_sets_until_another_rule_is_given(tmp_path):
    fields = {"Family": np.array(["bedding", "joint", "joint", None], object)}
    result = analysed(tmp_path, SMALL, fields=fields, set_field="family")["output"]
    assert values(result, "name", "sets") == ["bedding", "joint", "random"]
    api.analyse(result, result, overwrite=True)
    assert values(result, "set_id") == [1, 2, 2, 0]
    api.analyse(result, result, sets="bins60", overwrite=True)
    assert values(result, "set_id") == [1, 2, 2, 1]
    with pytest.raises(OptionError, match="no field 'kin'"):
        api.analyse(result, result, set_field="kin", overwrite=True)


@pytest.mark.parametrize("seed", range(3))
def test_a_simulated_network_gives_back_its_sets(tmp_path, seed):
    rng = np.random.default_rng(seed)
    planted = [(179.5, 5, 0.2, 6), (65, 6, 0.4, 3), (120, 4, 0.7, 1.5)]
    lines = np.concatenate([simulate(rng, 30, *each) for each in planted])
    area = shapely.box(0, 0, 30, 30).difference(shapely.Point(12, 12).buffer(4))
    result = analysed(tmp_path, lines, area, surface="plan")
    assert result["set_count"] == 3
    for row, (azimuth, spread, spacing, length) in zip(result["sets"], planted, strict=False):
        assert separation(row["azimuth_deg"], azimuth) < 1
        assert row["spread_deg"] == pytest.approx(spread, rel=0.15)
        assert row["spacing_m"] == pytest.approx(spacing, rel=0.1)
        assert row["mean_length_m"] == pytest.approx(length, rel=0.1)
    assert values(result, "observed_length_m", "sets")[0] < 0.85 * 6


def test_case_and_spacing_do_not_make_two_sets_of_one_name(tmp_path):
    lines = [[(1, y), (9, y)] for y in (1, 2, 3)] + [[(x, 4), (x, 9)] for x in (3, 6)]
    names = np.array(["BEDDING", "Bedding", " Bedding", "Joint  a", "joint A"], object)
    result = analysed(tmp_path, lines, fields={"family": names}, set_field="family")
    assert values(result, "name", "sets") == ["Bedding", "Joint a"]
    assert values(result, "family") == names.tolist()


@pytest.mark.parametrize("cracks", [1500, 20_000])
def test_a_few_master_joints_are_a_set_among_many_random_cracks(cracks):
    rng, masters = np.random.default_rng(1), cracks // 125
    angles = np.r_[rng.normal(20, 2, masters), rng.uniform(0, 180, cracks)]
    lengths = np.r_[np.full(masters, 15), 0.2 * rng.lognormal(0, 0.3, cracks)]
    assert SetRule().apply(angles, lengths).ids[:masters].tolist() == [1] * masters


def test_two_sets_that_overlap_are_never_surely_one():
    rng, lengths = np.random.default_rng(0), np.ones(1000)
    assert SetRule().apply(rng.normal([60, 85] * 500, 7), lengths).most == 2
    assert SetRule().apply(rng.normal(70, 14, 1000), lengths).most == 1
