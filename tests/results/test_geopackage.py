import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

from fracture_mapper import api
from fracture_mapper.core.job import Job
from fracture_mapper.core.layers import Layer, column
from fracture_mapper.results import tables
from fracture_mapper.results.geopackage import edited_layers, write_layers
from tests.networks import SMALL, analysed, layer_names, lines_of, stored, values, write_shapes

RESULT_LAYERS = {
    "cover",
    "broken_zones",
    "traces",
    "sets",
    "nodes",
    "branches",
    "near_misses",
    "area",
    "summary",
}
HOLD_OPEN = """
import sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
db.execute("PRAGMA journal_mode = WAL")
db.execute("DELETE FROM traces WHERE trace_id = 1")
input("saved\\n")
print(db.execute("SELECT count(*) FROM traces").fetchone()[0])
"""


@pytest.fixture
def result(tmp_path):
    return Path(analysed(tmp_path, SMALL)["output"])


def rerun(result):
    return api.analyse(result.with_name("lines.gpkg"), result, overwrite=True)


def change(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(statement)


def test_every_type_of_field_comes_back_with_its_nulls(tmp_path):
    columns = {
        "real": column([1.5, None], float),
        "whole": column([2**40, None], int),
        "flag": column([False, None], bool),
        'odd "text"': column(["é'; --", None], str),
        "day": np.array(["2020-01-02", "NaT"], "datetime64[D]"),
        "moment": np.array([datetime.fromisoformat("2020-01-02T03:04:05+02:00"), None]),
        "photo": np.array([b"\0\xff", None], object),
    }
    layer = Layer(columns, lines_of(SMALL[:2]), "LineString")
    with Job() as job:
        write_layers(job, tmp_path / "a.gpkg", {"traces": layer})
    assert stored(tmp_path / "a.gpkg").rows() == layer.rows()


def test_a_rerun_keeps_other_layers_and_drops_stale_ones(result):
    write_shapes(result, SMALL[:1], layer="faults")
    with Job(overwrite=True) as job:
        write_layers(job, result, {"grid": Layer({"p21": np.ones(1)})})
    assert rerun(result)["warnings"] == []
    assert layer_names(result) == RESULT_LAYERS | {"faults"}
    assert len(stored(result, "faults")) == 1


def test_edited_traces_are_moved_aside_each_time(result):
    for name in ("traces_kept", "traces_kept_2"):
        change(result, "DELETE FROM traces WHERE trace_id = 1")
        assert edited_layers(result) == {"traces"}
        assert name in rerun(result)["warnings"][0]
        assert values(result, "trace_id", name) == [2, 3, 4]
        assert len(stored(result)) == 4
    with closing(sqlite3.connect(result)) as db:
        assert db.execute("PRAGMA foreign_key_check").fetchall() == []


def test_edits_stay_protected_after_they_have_been_analysed(result):
    change(result, "DELETE FROM traces WHERE trace_id = 1")
    for _ in range(2):
        api.analyse(result, result, overwrite=True)
    assert (layer_names(result), edited_layers(result)) == (RESULT_LAYERS, set())
    rerun(result)
    assert values(result, "trace_id", "traces_kept") == [2, 3, 4]


def test_an_edit_saved_during_the_run_is_not_lost(result):
    def save_meanwhile(fraction, label):
        if label == "Building the network":
            change(result, "DELETE FROM traces WHERE trace_id = 1")

    api.analyse(result, result, overwrite=True, progress=save_meanwhile)
    assert values(result, "trace_id", "traces_kept") == [2, 3, 4]


@pytest.mark.parametrize("layer", ["sets", "area"])
def test_a_field_added_to_another_of_our_layers_is_kept(result, layer):
    change(result, f"ALTER TABLE {layer} ADD COLUMN infill TEXT DEFAULT 'clay'")
    api.analyse(result, result, overwrite=True)
    assert values(result, "infill", f"{layer}_kept")[0] == "clay"


def test_foreign_layers_with_our_names_are_kept(tmp_path, result):
    project = write_shapes(tmp_path / "project.gpkg", SMALL[:1], layer="Nodes")
    write_shapes(project, SMALL[:2])
    api.analyse(result, project, overwrite=True)
    assert [len(stored(project, name)) for name in ("nodes_kept", "traces_kept")] == [1, 2]


def test_edits_still_in_the_journal_of_an_open_file_are_seen(result):
    # In a process of its own, since SQLite's locks do not work between two copies in one.
    command = [sys.executable, "-uc", HOLD_OPEN, result]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as qgis:
        qgis.stdout.readline()
        assert api.analyse(result, result.with_name("other.gpkg"))["trace_count"] == 3
        rerun(result)
        assert qgis.communicate(b"\n")[0].strip() == b"4"
    assert values(result, "trace_id", "traces_kept") == [2, 3, 4]


def test_a_file_that_is_no_geopackage_is_simply_replaced(result):
    result.write_text("left by a failed download")
    assert rerun(result)["trace_count"] == 4


def test_layers_are_the_same_when_written_in_small_batches(result, monkeypatch):
    def shapes():
        return [stored(result, name).geometry.tolist() for name in ("traces", "nodes", "branches")]

    whole = shapes()
    monkeypatch.setattr(tables, "_ENCODED_ROWS", 2)
    rerun(result)
    assert shapes() == whole
