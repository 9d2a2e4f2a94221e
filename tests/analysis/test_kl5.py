"""A geologist's map of KL5 and our own must tell an engineer the same."""

import pytest

from fracture_mapper import api
from fracture_mapper.analysis.sets.directions import separation
from fracture_mapper.analysis.sets.ratings import Ratings
from tests.networks import less_a_tenth, stored

SETS = (75, 157, 26)


@pytest.fixture(scope="module")
def maps(shared, tmp_path_factory):
    site, folder = shared / "data/validation/kl5", tmp_path_factory.mktemp("kl5")
    drawn = api.analyse(site / "reference.gpkg", folder / "drawn.gpkg")
    return drawn, api.map(site / "ortho.tif", folder / "mapped.gpkg")


def are_the_sets(means):
    return len(means) == 3 and all(separation(means, wanted).min() < 10 for wanted in SETS)


def test_the_two_maps_agree(maps):
    sets = [[row | {"longest_m": 0} for row in stored(each, "sets").rows()] for each in maps]
    for rows in sets:
        assert are_the_sets([row["azimuth_deg"] for row in rows if row["set_id"]])
        assert rows[0]["persistence"] == "medium"
    # A median of so few traces jumps from one to the next, so the map's is held less closely.
    assert [rows[0]["persistence_m"] for rows in sets] == [
        pytest.approx(3.1, abs=0.1),
        pytest.approx(3.8, abs=1),
    ]
    assert [Ratings.of(rows, None, binned=False).jn for rows in sets] == [9, 9]
    for drawn, mapped in (maps, [rows[0] for rows in sets]):
        assert mapped["mean_length_m"] == pytest.approx(drawn["mean_length_m"], rel=0.25)


def test_the_sets_outlast_the_loss_of_a_tenth_of_the_traces(maps):
    for traces in map(stored, maps):
        assert sum(map(are_the_sets, less_a_tenth(traces, 20))) >= 18


def test_each_set_has_the_same_joints_in_both_maps(maps):
    """The map adds short cracks to the 157° set, so its mean by count is held only loosely."""

    def by_set(result):
        rows, traces = stored(result, "sets").rows(), stored(result, "traces")
        for azimuth in SETS:
            [row] = [r for r in rows if r["set_id"] and separation(r["azimuth_deg"], azimuth) < 10]
            lengths = traces["length_m"][traces["set_id"] == row["set_id"]]
            yield row, lengths[lengths > 1].mean()

    for azimuth, (drawn, long_drawn), (mapped, long_mapped) in zip(
        SETS, *map(by_set, maps), strict=True
    ):
        assert mapped["persistence"] == drawn["persistence"]
        assert long_mapped == pytest.approx(long_drawn, rel=0.25)
        assert mapped["mean_length_low_m"] < drawn["mean_length_m"] < mapped["mean_length_high_m"]
        if azimuth != 157:
            assert mapped["mean_length_m"] == pytest.approx(drawn["mean_length_m"], rel=0.25)
