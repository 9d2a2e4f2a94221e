"""Each gesture gives the edit that the user meant, and the numbers that saving it will give."""

import numpy as np
import pytest
import shapely

from fracture_mapper import api
from tests.files import UTM
from tests.live import Refused, shapes_of
from tests.networks import SMALL, SQUARE, analysed, in_utm, moved, stored, values

PIECES = [[(1, 5), (4, 5)], [(9, 5.1), (5, 5.1)], [(4.4, 1), (4.4, 4.5)]]


@pytest.fixture
def opened(engine, tmp_path):
    def opening(lines, **options):
        engine.open(analysed(tmp_path, lines, snap=0.02, **options)["output"])
        return engine

    return opening


def figures(summary):
    return {n: v for n, v in summary.items() if isinstance(v, int | float) and "format" not in n}


def test_unsaved_numbers_are_those_that_saving_gives(opened):
    bench = opened(SMALL)
    bench.do("trace", points=[(1, 9), (2, 7), (2, 5.05)], reach=0.1)
    bench.do("split", points=[(8, 5)], reach=0.1)
    bench.do("erase", points=[(8, 1.05)], reach=0.1)
    bench.do("cover", points=[(3, 3)], radius=0.5, hide=True)
    before = bench.path.read_bytes()
    unsaved = bench.ask("numbers")
    assert bench.path.read_bytes() == before
    assert (unsaved["summary"]["trace_count"], unsaved["revision"]) == (5, 4)
    assert unsaved["summary"]["area_m2"] == pytest.approx(100 - np.pi / 4, abs=0.03)
    assert sum(petal["share"] for petal in unsaved["rose"]["petals"]) == pytest.approx(1)
    assert bench.commit()["stale"]
    assert not bench.save()["stale"]
    assert figures(stored(bench.path, "summary").rows()[0]) == figures(unsaved["summary"])


@pytest.mark.parametrize("points", [[(3, 5), (6, 5.1)], [(8, 5.1), (5, 6), (2, 5)], [(4.6, 5.05)]])
def test_one_gesture_joins_two_pieces_and_keeps_what_was_entered(opened, points):
    bench = opened(PIECES, fields={"filling": np.array(["clay", None, None], object)})
    typing = {"add": [], "change": {"1": {"values": {"aperture_mm": 4.0}}}, "delete": []}
    bench.apply({"layers": {"traces": typing}, "notes": []})
    (line,) = shapes_of(bench.do("join", points=points, reach=0.2))
    assert np.ravel(line.coords) == pytest.approx([9, 5.1, 5, 5.1, 4, 5, 1, 5])
    bench.save()
    assert values(bench.path, "trace_id") == [2, 3]
    assert values(bench.path, "filling") == ["clay", None]
    assert values(bench.path, "aperture_mm") == [4, None]


def test_pieces_that_have_passed_each_other_join_without_doubling_back(opened):
    bench = opened([[(1, 5), (5.5, 5)], [(5, 5.1), (9, 5.1)]])
    (line,) = shapes_of(bench.do("join", points=[(3, 5), (7, 5.1)], reach=0.2))
    assert (np.diff(line.xy[0]) > 0).all()
    assert line.length == pytest.approx(8, abs=0.05)


def test_a_split_lasts_keeps_heights_and_is_not_offered_for_joining(opened):
    bench = opened([shapely.LineString([(1, 5, 0), (9, 5, 0.8)]), [(3, 2, 0), (3, 8, 0)]])
    long, short = shapes_of(bench.do("split", points=[(3.1, 5)], reach=0.2))
    assert (*short.coords[-1], *long.coords[0]) == pytest.approx([3, 5, 0.2] * 2, abs=0.02)
    bench.save()
    assert stored(bench.path, "summary")["trace_count"][0] == 3
    assert bench.ask("review")["places"] == []


def test_a_stroke_erases_or_splits_all_that_it_crosses_but_not_hidden_traces(opened):
    bench = opened(SMALL)
    stroke = {"points": [(2, 7), (8, 7)], "reach": 0.1}
    assert sorted(bench.ask("erase", **stroke)["edit"]["layers"]["traces"]["delete"]) == [2, 3]
    assert len(shapes_of(bench.ask("split", **stroke)["edit"])) == 4
    bench.sync(hidden=[2])
    assert bench.ask("erase", **stroke)["edit"]["layers"]["traces"]["delete"] == [3]
    for gesture in ("erase", "split", "join", "trace"):
        with pytest.raises(Refused):
            bench.do(gesture, points=[(1, 1)], reach=0.1)


def test_a_new_trace_ends_on_the_one_that_it_nearly_meets_and_counts_nothing_twice(opened):
    bench = opened(PIECES)
    (line,) = shapes_of(bench.do("trace", points=[(2, 8), (2, 4.9)], reach=0.2))
    assert line.coords[-1] == pytest.approx((2, 5))
    (line,) = shapes_of(bench.do("trace", points=[(7, 8), (7, 9.9)], reach=0.2))
    assert line.coords[-1] == pytest.approx((7, 10))  # on the edge, and so censored
    with pytest.raises(Refused, match="already"):
        bench.do("trace", points=[(6, 5.11), (8, 5.11)], reach=0.2)
    (line,) = shapes_of(bench.do("trace", points=[(8, 5.11), (9.6, 5.11)], reach=0.2))
    assert np.ravel(line.coords)[[0, 1, -2]] == pytest.approx([9, 5.1, 9.6])
    assert bench.do("trace", points=[(4.41, 0.5), (4.41, 4.7)], reach=0.1)["layers"]["traces"][
        "delete"
    ] == [3]


def total_length(bench):
    return bench.ask("numbers")["summary"]["total_length_m"]


@pytest.mark.parametrize(
    ("gesture", "points"), [("join", [(2, 5), (8, 5)]), ("trace", [(1, 5), (9, 5)])]
)
def test_a_piece_on_the_way_is_taken_in_and_a_fork_is_cut_back(opened, gesture, points):
    piece, fork = [(3.2, 5.04), (4, 5.04)], [(4.5, 7), (4.5, 5.04), (6.5, 5.04), (6.5, 3)]
    filling = np.array([None, None, "clay", None], object)
    bench = opened([[(1, 5), (3, 5)], [(7, 5), (9, 5)], piece, fork], fields={"filling": filling})
    bench.do(gesture, points=points, reach=0.1)
    assert total_length(bench) == pytest.approx(8 + 2 + 2, abs=0.15)
    bench.save()
    traces = stored(bench.path)
    assert traces["filling"][traces["length_m"] > 7].tolist() == ["clay"]
    assert (len(traces), values(bench.path, "nodes_y", "summary")) == (3, [2])


def test_a_fracture_of_a_hidden_set_is_not_traced_twice(opened):
    bench = opened(PIECES)
    bench.sync(hidden=[1])
    with pytest.raises(Refused, match="hidden"):
        bench.do("trace", points=[(1, 5.04), (4, 5.04)], reach=0.1)


def test_a_click_joins_what_a_click_has_split(opened):
    bench = opened(PIECES)
    before = total_length(bench)
    for gesture in ("split", "join"):
        bench.do(gesture, points=[(2, 5.05)], reach=0.1)
    assert total_length(bench) == pytest.approx(before)


def test_cover_is_painted_out_and_back_in_also_at_the_edge(opened):
    bench = opened(SMALL)

    def rock():
        return bench.ask("numbers")["summary"]["area_m2"]

    bench.do("cover", points=[(1, -0.5), (1, 2), (2.5, 2), (2.5, -0.5)], radius=0.1, hide=True)
    assert rock() == pytest.approx(100 - 1.7 * 2.1, abs=0.02)
    bench.do("cover", points=[(7, 7), (9, 7), (9, 9), (7, 9), (7, 7.5)], radius=0.1, hide=True)
    assert rock() == pytest.approx(100 - 1.7 * 2.1 - 2.2**2, abs=0.04)
    bench.save()
    bench.do("cover", points=[(8, 8)], radius=0.1, hide=False)
    bench.do("cover", points=[(0, 0), (4, 0)], radius=1, hide=False)
    assert rock() == pytest.approx(100 - 1.7 * 1.1, abs=0.02)
    bench.save()
    assert rock() == pytest.approx(100 - 1.7 * 1.1, abs=0.02)
    with pytest.raises(Refused, match="outside"):
        bench.do("cover", points=[(20, 20)], radius=1, hide=True)


def test_a_brush_is_round_on_the_ground_in_degrees(engine, tmp_path):
    lines, (area,) = (moved(in_utm(shapes), "EPSG:4326") for shapes in (SMALL, [SQUARE]))
    engine.open(analysed(tmp_path, lines, area, "EPSG:4326")["output"])
    edit = engine.do("cover", points=[area.centroid.coords[0]], radius=1e-5, hide=True)
    left, bottom, right, top = shapes_of(edit, "cover")[0].bounds
    assert (top - bottom) / (right - left) == pytest.approx(np.cos(np.radians(45.15)), abs=0.01)


def test_review_ranks_by_what_is_at_stake_and_remembers_its_answers(engine, tmp_path):
    lines = [
        *([[(0.5, 2), (4.8, 2)], [(5, 2), (9.5, 2)]]),  # a gap in a long trace
        *([[(2, 4), (2.5, 4)], [(2.7, 4), (3.2, 4)]]),  # and in a short one
        *([[(5, 8), (9, 8)], [(6, 6), (6, 7.95)], [(8, 6), (8, 8.06)]]),  # short of it, and past it
        [(3.4, 4.1), (3.4, 5)],  # near an end, but not in line
        *([[(0.2, 1), (4, 1)], [(5.5, 1), (9.8, 1)]]),  # in line, but too far apart
    ]
    result = analysed(tmp_path, in_utm(lines), in_utm([SQUARE])[0], UTM, snap=0.02)["output"]
    engine.open(result)
    places = engine.ask("review")["places"]
    assert (places[0]["kind"], places[0]["fids"]) == ("gap", [1, 2])
    assert sorted(place["fids"] for place in places[1:]) == [[3, 4], [6, 5], [7, 5]]
    assert "0.20 m" in places[0]["question"]
    in_view = engine.ask("review", extent=in_utm([shapely.box(0, 7, 10, 10)])[0].bounds)
    assert (in_view["count"], in_view["elsewhere"], len(in_view["places"])) == (2, 2, 2)
    engine.sync(hidden=[5])
    assert [place["fids"] for place in engine.ask("review")["places"]] == [[1, 2], [3, 4]]
    while places := engine.ask("review")["places"]:
        engine.apply(places[0]["reject" if places[0]["fids"] == [3, 4] else "accept"])
    summary = engine.ask("numbers")["summary"]
    assert (summary["trace_count"], summary["nodes_y"], summary["near_miss_count"]) == (9, 2, 0)
    engine.save()
    engine.open(api.analyse(result, tmp_path / "copy.gpkg")["output"])
    assert engine.ask("review")["count"] == 0


def test_a_result_with_no_traces_can_be_drawn_in(opened):
    bench = opened([])
    assert bench.ask("numbers")["summary"]["trace_count"] == 0
    assert bench.ask("review")["places"] == []
    bench.do("trace", points=[(1, 1), (9, 1)], reach=0.1)
    assert bench.ask("numbers")["summary"]["p21"] == pytest.approx(0.08)
