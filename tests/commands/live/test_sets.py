"""What is done to a set in the panel lands on that set, and outlasts the analysis."""

import gzip
from pathlib import Path

import numpy as np
import pytest

from tests.commands.test_typed import EAST, NORTH, sets, site
from tests.field import pavement, scattered, write_readings
from tests.live import Refused
from tests.networks import stored

EASTERN, NORTHERN = list(range(1, 10)), list(range(10, 17))


@pytest.fixture
def bench(engine, tmp_path):
    engine.open(site(tmp_path, EAST + NORTH))
    return engine


def shown(bench):
    return {row["name"]: row for row in bench.ask("numbers")["sets"]}


def edit_traces(bench, add=(), delete=()):
    bench.apply({"layers": {"traces": {"add": add, "change": {}, "delete": delete}}, "notes": []})


def test_a_name_and_a_colour_go_to_the_set_that_is_shown_even_once_renumbered(bench):
    edit_traces(bench, delete=[1, 2, 3])
    assert shown(bench)["J1"]["fids"] == NORTHERN
    bench.do("set", set_id=1, name=" Cross  joints")
    bench.do("set", set_id=shown(bench)["Cross joints"]["set_id"], colour="#123456")
    for _ in range(2):
        row = shown(bench)["Cross joints"]
        assert (row["count"], row["colour"], row["direction"]) == (7, "#123456", "000°")
        bench.save()
    bench.do("set", set_id=row["set_id"], name=None, colour="")
    assert list(shown(bench)) == ["J1", "J2"]
    with pytest.raises(Refused, match="not a colour"):
        bench.do("set", set_id=1, colour="red'")


def test_a_set_that_is_not_yet_in_the_file_can_be_named(bench):
    for x in np.arange(1.0, 4, 0.3):
        bench.do("trace", points=[(500_000 + x, 5_000_001), (500_005 + x, 5_000_006)], reach=0.01)
    (new,) = (row for row in shown(bench).values() if row["fids"][0] < 0)
    bench.do("set", set_id=new["set_id"], name="Shear")
    bench.save()
    assert (shown(bench)["Shear"]["count"], shown(bench)["Shear"]["direction"]) == (10, "045°")


def test_merged_sets_stay_merged(bench):
    bench.do("set", set_id=2, name="Goes")
    bench.do("merge", set_ids=[1, 2])
    assert [row["fids"] for row in shown(bench).values()] == [EASTERN + NORTHERN]
    bench.save()
    assert [(row["name"], row["count"]) for row in sets(bench.path).values()] == [("J1", 16)]
    assert not bench.ask("numbers")["warnings"]


@pytest.mark.parametrize(
    ("chosen", "left"),
    [([1, 2], [(30, 14), (0, 7)]), ([3, 2], [(20, 7), (10, 14)]), ([1, 2, 3], [(30, 21)])],
)
def test_readings_go_with_their_set_and_do_not_bring_it_back(engine, tmp_path, chosen, left):
    engine.open(pavement(tmp_path, readings=write_readings(tmp_path / "compass.csv"))[0])
    engine.do("merge", set_ids=chosen)
    for _ in range(2):
        found = engine.ask("numbers")
        assert [(row["count"], row["reading_count"]) for row in found["sets"]] == left
        assert found["summary"]["set_count"] == len(left)
        assert any("from its plane" in warning for warning in found["warnings"])
        assert not any("once they are saved" in warning for warning in found["warnings"])
        engine.save()


def test_two_halves_of_a_hidden_set_become_one_that_outlasts_renumbering(engine, tmp_path):
    halves = [
        (*plane, name)
        for name, mean in (("a", (5, 300)), ("b", (25, 300)))
        for plane in scattered([mean])
    ]
    readings = write_readings(tmp_path / "compass.csv", halves, "Dip,Dip direction,Set")
    engine.open(pavement(tmp_path, readings=readings)[0])
    engine.do("merge", set_ids=[3, 4])
    edit_traces(engine, delete=list(range(1, 21)))
    for _ in range(2):
        mapped, hidden = engine.ask("numbers")["sets"]
        assert (mapped["count"], mapped["reading_count"]) == (10, 0)
        assert (hidden["set_id"], hidden["reading_count"]) == (3, 14)
        assert hidden["dip_deg"] == pytest.approx(15, abs=0.1)
        engine.save()


def test_traces_move_to_a_set_to_a_new_one_and_back(bench):
    bench.do("move", fids=[1], set_id=2)
    bench.do("move", fids=[2, 3], set_id="new")
    bench.do("move", fids=[16], set_id=0)
    bench.save()
    wanted = {1: EASTERN[3:], 2: [1, *NORTHERN[:-1]], 3: [2, 3], 0: [16]}
    assert {row["set_id"]: row["fids"] for row in shown(bench).values()} == wanted
    bench.do("move", fids=EASTERN + NORTHERN, set_id=None)
    assert [row["fids"] for row in shown(bench).values()] == [EASTERN, NORTHERN]


def test_petals_and_poles_name_their_traces(bench):
    plane = {"values": {"dip_deg": 90.0, "dip_direction_deg": 90.0}}
    typing = {"add": [], "change": {"10": plane}, "delete": []}
    bench.apply({"layers": {"traces": typing}, "notes": []})
    found = bench.ask("numbers")
    petals = {
        petal["from_deg"]: petal["fids"] for petal in found["rose"]["petals"] if petal["share"]
    }
    assert petals == {0: NORTHERN, 90: EASTERN}
    (pole,), (mean,) = found["poles"], found["mean_poles"]
    assert (abs(pole["x"]), pole["y"], pole["fids"]) == (pytest.approx(1), pytest.approx(0), [10])
    assert mean["fids"] == NORTHERN


def test_a_set_that_only_compass_readings_show_is_plotted_and_can_be_named(engine, tmp_path):
    readings = tmp_path / "compass.csv"
    readings.write_text(
        "dip,dip direction\n" + "".join(f"{5 + n % 3},{40 + n}\n" for n in range(12))
    )
    engine.open(site(tmp_path, EAST + NORTH, readings=readings))
    found = engine.ask("numbers")
    (flat,) = (row for row in found["sets"] if not row["fids"])
    assert [pole["set_id"] for pole in found["readings"]] == [flat["set_id"]] * 12
    engine.do("set", set_id=flat["set_id"], name="Sheeting")
    engine.save()
    assert shown(engine)["Sheeting"]["dip_deg"] == pytest.approx(6, abs=0.1)


@pytest.mark.parametrize("name", ["1", "2"])
def test_a_result_of_an_earlier_format_can_be_corrected(engine, tmp_path, name):
    packed = Path(__file__).parents[2] / "results" / "formats" / f"{name}.gpkg.gz"
    (path := tmp_path / "old.gpkg").write_bytes(gzip.decompress(packed.read_bytes()))
    engine.open(path)
    before = engine.ask("numbers")
    engine.do("set", set_id=before["sets"][0]["set_id"], name="Renamed")
    engine.do(
        "erase",
        points=[stored(path).geometry[0].interpolate(0.3, normalized=True).coords[0]],
        reach=1e-3,
    )
    middle = stored(path, "area").geometry[0].point_on_surface()
    engine.do("cover", points=middle.coords[:], radius=0.1, hide=True)
    after = engine.ask("numbers")
    assert after["sets"][0]["name"] == "Renamed"
    assert after["summary"]["trace_count"] == before["summary"]["trace_count"] - 1
    assert after["summary"]["area_m2"] < before["summary"]["area_m2"]
