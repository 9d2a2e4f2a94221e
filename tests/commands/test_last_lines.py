import pytest

from fracture_mapper.commands.last_lines import last_lines
from fracture_mapper.operations import OPERATIONS


def taught(before, after, recalls=(0.6, 0.7)):
    scores = {n: {"trace_recall": r} for n, r in zip(("before", "held_out"), recalls, strict=True)}
    summary = {"f1_before": before, "f1_after": after, "scores": scores, "steps": 40}
    return " ".join(last_lines(OPERATIONS["train"], summary))


@pytest.mark.parametrize(
    ("scores", "finding", "advice"),
    [
        ((0.6, 0.7), "is better on held-out ground: trace F1 went from 0.60 to 0.70", "Use it for"),
        ((0.6, 0.61), "not clearly better", "Keep the old model"),
        ((0.6, 0.5), "is worse", "Keep the old model"),
        ((0.6, 0.7, (0.8, 0.6)), "finds less of your traces (60%, down from 80%)", "only if"),
        ((None, 0.7), "trace F1 is 0.70", "no earlier model"),
        ((None, None), "not known", "before you use it"),
    ],
)
def test_teaching_ends_with_a_verdict(scores, finding, advice):
    assert finding in taught(*scores)
    assert advice in taught(*scores)


def test_an_analysis_ends_with_its_sets_and_its_files(tmp_path):
    sets = [
        {"set_id": n, "pitch_deg": 10.0 * n, "length_share": 0.125, "spacing_m": 0.4321}
        | {"plane_source": None}
        for n in range(1, 9)
    ]
    summary = {"trace_count": 1200, "set_count": 8, "area_m2": 257.61, "p21": 1.23456, "sets": sets}
    summary |= {"cover_share": 0.2, "nodes_i": 7, "image": str(tmp_path / "a.tif")}
    summary |= {"report": str(tmp_path / "a.html"), "output": str(tmp_path / "a.gpkg")}
    lines = last_lines(OPERATIONS["map"], summary)
    assert lines[:2] == [
        "1,200 traces and 8 sets, on 258 m² of rock.",
        "  J1 rake 010° (12%), apparent spacing 0.43 m",
    ]
    assert lines[7:] == [
        "  and 2 other sets",
        "Intensity P21 is 1.23 m/m².",
        "Cover hides 20% of the ground, which is left out.",
        f"Result: {tmp_path / 'a.gpkg'}",
        f"Report: {tmp_path / 'a.html'}",
    ]


def test_other_commands_give_the_headlines_that_they_have(tmp_path):
    summary = {"cell_size_m": 5.0, "p21": 0.34, "p21_max": None, "output": str(tmp_path)}
    *found, _ = last_lines(OPERATIONS["intensity"], summary)
    assert found == ["Cell size (m): 5.00", "P21 of the whole area (m/m²): 0.340"]
