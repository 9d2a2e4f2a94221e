"""Saving, an engine that dies, and the kinds of result and project that users have."""

import gzip
import os
import signal
import subprocess
from pathlib import Path

import pytest
from osgeo import gdal
from qgis.core import Qgis, QgsCoordinateReferenceSystem, QgsProject, QgsRasterLayer
from qgis.gui import QgsMapToolEdit
from qgis.PyQt.QtCore import QPointF
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QFileDialog

from fracture_mapper.processing import engine
from tests.processing.helpers import EAST, ENGINE, NORTH, ROOT, rows, run
from tests.processing.workbench.desk import LEFT


def test_an_engine_that_dies_is_started_again_and_nothing_is_lost(desk):
    desk.key("4")
    desk.click((160, 288))
    assert desk.summary("trace_count") == 4
    first = desk.session.link.pid
    os.kill(first, signal.SIGSTOP)
    desk.click((90, 200))
    desk.key("2")
    desk.click((155, 91))
    QTest.qWait(50)  # QGIS goes on, though the engine hangs
    os.kill(first, signal.SIGKILL)
    assert desk.summary("trace_count") == 2
    assert desk.session.link.pid != first

    folder = desk.session.path.parent
    desk.press(desk.dock.save)
    desk.wait(lambda: list(folder.glob(".partial-*")))
    os.kill(desk.session.link.pid, signal.SIGKILL)
    desk.settle()
    assert rows(desk.session.path, "summary")[0]["trace_count"] == 2
    assert not list(folder.glob(".partial-*"))
    assert not desk.messages()


def test_an_engine_that_cannot_start_is_named_until_it_can(empty_desk, flawed, monkeypatch):
    desk = empty_desk
    monkeypatch.setenv(engine.VARIABLE, str(flawed.with_name("python")))
    desk.dock.open_result(flawed)
    desk.wait(lambda: desk.dock.problem.isVisible())
    assert f"mend or remove {engine.VARIABLE}" in desk.dock.problem.text()
    monkeypatch.setenv(engine.VARIABLE, str(ENGINE))
    desk.press(desk.dock.retry)
    assert desk.summary("trace_count") == 5


def test_qgis_saves_it_all_and_the_project_opens_again(desk, project, tmp_path):
    path = desk.session.path
    desk.key("5")
    desk.drag((150, 150), (180, 150))
    desk.key("4")
    desk.click((160, 288))
    desk.key("6")
    desk.drag((10, 10), (110, 110))
    p21 = desk.summary("p21")
    desk.traces.commitChanges(False)  # Save Layer Edits
    desk.settle()
    assert rows(path, "summary")[0]["p21"] == pytest.approx(p21)
    assert len(rows(path, "cover")) == 1
    assert desk.traces.isEditable()
    assert not desk.dock.save.isEnabled()

    # One of QGIS's own tools may be halfway through a line, so the file waits for it.
    editor = QgsMapToolEdit(desk.canvas)
    desk.canvas.setMapTool(editor)
    desk.traces.deleteFeature(next(desk.traces.getFeatures("note = 'west piece'")).id())
    desk.traces.commitChanges(False)
    assert (desk.summary("trace_count"), rows(path, "summary")[0]["trace_count"]) == (3, 4)
    desk.traces.commitChanges()
    assert (desk.summary("trace_count"), rows(path, "summary")[0]["trace_count"]) == (3, 3)

    # Closed the moment after a save, with no time to analyse.
    desk.key("6")
    desk.drag((210, 10), (310, 110))
    desk.key("4")
    desk.click((90, 200))
    desk.settle()
    desk.traces.commitChanges()
    project.write(str(tmp_path / "site.qgz"))
    project.clear()
    assert desk.session is None
    project.read(str(tmp_path / "site.qgz"))
    assert desk.summary("trace_count") == 2
    assert desk.dock.checked.shape.area() == pytest.approx(2, rel=0.03)
    assert desk.dock.save.isEnabled()

    # The algorithm replaces the file under the dock.
    run("analyse", INPUT=path, SETS="0-179", OUTPUT=path)
    assert desk.summary("set_count") == 1


@pytest.mark.parametrize("mode", ["AutomaticGroups", "BufferedGroups"])
def test_a_project_that_edits_its_layers_together(empty_desk, flawed, project, mode):
    project.setTransactionMode(getattr(Qgis.TransactionMode, mode))
    desk = empty_desk.open(flawed, (EAST, NORTH), 0.01)
    saves = (desk.dock.save.trigger, lambda: desk.traces.commitChanges(False))
    for save, place, left in zip(saves, ((160, 288), (90, 200)), (4, 3), strict=True):
        desk.key("5")
        desk.drag((150, 50 * left - 50), (180, 50 * left - 50))
        desk.key("4")
        desk.click(place)
        p21 = desk.summary("p21")
        save()
        desk.settle()
        assert not desk.messages()
        assert (len(rows(flawed, "traces")), len(rows(flawed, "cover"))) == (left, 5 - left)
        assert rows(flawed, "summary")[0]["p21"] == pytest.approx(p21)

    kept = flawed.with_name("kept.gpkg")
    desk.dock.products.make("analyse", desk.session, kept)
    desk.wait(lambda: desk.messages() or (desk.session and desk.session.path == kept))
    desk.settle()
    desk.key("5")
    desk.drag((150, 230), (180, 230))
    p21 = desk.summary("p21")
    desk.traces.commitChanges()
    desk.settle()
    assert len(rows(kept, "cover")) == 3
    assert rows(kept, "summary")[0]["p21"] == pytest.approx(p21)


def test_a_layer_that_comes_late_to_a_buffered_group_is_edited_after_a_save(desk, project):
    project.setTransactionMode(Qgis.TransactionMode.BufferedGroups)
    project.removeMapLayer(desk.session.layers.by_table["cover"])
    whole = desk.summary("area_m2")
    desk.key("4")
    desk.click((160, 288))
    desk.key("5")
    desk.drag((150, 150), (180, 150))
    assert (desk.summary("area_m2"), desk.summary("trace_count")) == (whole, 4)
    assert "press Save, and try again" in desk.messages()[0]
    desk.press(desk.dock.save)
    desk.settle()
    desk.drag((150, 150), (180, 150))
    assert desk.summary("area_m2") < whole
    desk.traces.rollBack()  # or QGIS takes the next project's group to be in editing


def test_an_edit_that_is_saved_while_a_result_is_being_kept_stays_on_the_map(desk, tmp_path):
    products = desk.dock.products
    products.make("analyse", desk.session, tmp_path / "kept.gpkg")
    desk.wait(lambda: products.running["analyse"])
    desk.dock.hide()
    traces = desk.dock.results.active.layers.traces
    desk.wait(lambda: list(tmp_path.glob(".partial-*")))  # it has read the traces
    traces.startEditing()
    traces.deleteFeature(1)
    traces.commitChanges()
    desk.wait(lambda: not products.running)
    assert "press Keep again" in desk.messages()[0]
    assert traces.featureCount() == 4


def test_each_result_keeps_its_own_edits_and_unloading_keeps_them_all(desk, result, project):
    first, traces = desk.session, desk.traces
    desk.key("5")
    desk.drag((150, 150), (180, 150))
    desk.key("4")
    desk.click((160, 288))
    assert desk.summary("trace_count") == 4

    desk.open(result, (EAST, NORTH + 10), 1 / 32)
    desk.click((100, 256))
    assert desk.summary("trace_count") == 5
    desk.wait(lambda: first.link.pid is None)
    desk.iface.setActiveLayer(first.layers.by_table["cover"])
    assert desk.session is first
    assert desk.summary("trace_count") == 4

    cover, pid = first.layers.by_table["cover"], first.link.pid
    desk.plugin.unload()
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    assert desk.canvas.mapTool() is desk.iface.pan_tool
    assert (traces.featureCount(), cover.featureCount()) == (4, 1)
    traces.undoStack().setIndex(0)
    assert (traces.featureCount(), cover.featureCount()) == (5, 0)
    desk.load()


def test_a_plain_photo_with_no_crs_and_a_temporary_result(empty_desk, image, tmp_path, monkeypatch):
    gdal.Translate(str(tmp_path / "face.png"), str(image))
    temporary = Path(run("map", INPUT=tmp_path / "face.png", OUTPUT="TEMPORARY_OUTPUT")["OUTPUT"])
    crs = QgsCoordinateReferenceSystem("EPSG:4326")  # as a new project may have
    desk = empty_desk.open(temporary, (0, 0), 1, crs)
    QgsProject.instance().addMapLayer(QgsRasterLayer(str(image), "another site"))
    desk.session.changed.emit()
    desk.press(desk.dock.add_image)
    assert not desk.dock.add_image.associatedWidgets()[-1].isVisible()
    count = desk.summary("trace_count")
    desk.key("1")
    desk.click((120, 20))
    desk.click((200, 40))
    assert desk.summary("trace_count") == count + 1
    assert desk.session.numbers["rose"]["angle"] == "rake"
    assert desk.dock.figures.sets.table.topLevelItem(0).text(3) == ""

    kept = tmp_path / "face.gpkg"
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(kept), ""))
    desk.press(desk.dock.keep)
    desk.wait(lambda: desk.messages() or (desk.session and desk.session.path == kept))
    assert (desk.summary("trace_count"), desk.messages()) == (count + 1, [])
    assert desk.session.facts["image"] == str(tmp_path / "face.png")
    assert list(desk.dock.results.sessions) == [kept]


@pytest.mark.parametrize("name", ["1", "2-slope"])
def test_an_old_result_is_edited_and_saved(empty_desk, tmp_path, name):
    folder, path = ROOT / "tests" / "results" / "formats", tmp_path / "old.gpkg"
    path.write_bytes(gzip.decompress((folder / f"{name}.gpkg.gz").read_bytes()))
    (tmp_path / "slope_dsm.tif").write_bytes((folder / "slope_dsm.tif").read_bytes())
    desk = empty_desk.open(path, (0, 0), 1)
    assert rows(path, "summary")[0]["format_version"] == int(name[0]), "looking changes nothing"
    assert desk.dock.figures.kind.isVisible() == ("slope" in name)
    for pole in desk.session.numbers["poles"][:1]:
        diagram = desk.dock.figures.diagram
        at = diagram.to_screen().map(QPointF(pole["x"], -pole["y"])).toPoint()
        QTest.mouseClick(diagram, LEFT, pos=at)
        assert (
            {*pole["fids"]} <= {*desk.traces.selectedFeatureIds()} < {*desk.traces.allFeatureIds()}
        )
    box = desk.traces.extent()
    desk.origin, desk.pixel = (box.xMinimum(), box.yMaximum()), min(box.width(), box.height()) / 320
    desk.look()
    whole = desk.summary("area_m2")
    desk.key("5")
    desk.drag((140, 160), (180, 160))
    desk.session.do("set", lambda: {"set_id": 1, "name": "Bedding", "colour": "#123456"})
    left = desk.summary("area_m2")
    assert left < whole
    desk.press(desk.dock.save)
    desk.settle()
    assert desk.session.legend.is_by_set, "and not by a screening that is gone"
    (message,) = desk.messages()
    assert f"outdated the {'kinematic' if 'slope' in name else 'intensity'} layers" in message
    assert rows(path, "summary")[0]["area_m2"] == pytest.approx(left)
    assert ("Bedding", "#123456") in [(row["name"], row["colour"]) for row in rows(path, "sets")]


def test_edits_stay_on_their_traces_when_another_program_rewrites_the_file(desk):
    path = desk.session.path

    def analyse_in_a_shell(*options):
        command = [ENGINE, "-m", "fracture_mapper", "analyse", path, "-o", path, "--overwrite"]
        subprocess.run([*command, *options], env=engine.environment(), cwd=ROOT, check=True)

    # The file's numbers for its features get a gap, which the analysis will close.
    desk.canvas.setMapTool(editor := QgsMapToolEdit(desk.canvas))
    desk.iface.setActiveLayer(desk.traces)
    desk.traces.startEditing()
    desk.traces.deleteFeature(1)
    desk.traces.commitChanges(False)
    desk.settle()
    desk.canvas.unsetMapTool(editor)
    desk.key("4")
    desk.click((90, 200))
    desk.key("6")
    desk.drag((10, 10), (110, 110))
    desk.session.do("set", lambda: {"set_id": 2, "name": "Bedding"})
    desk.settle()
    desk.traces.changeAttributeValue(5, desk.traces.fields().indexOf("note"), "true")
    assert desk.summary("trace_count") == 3
    analyse_in_a_shell()
    desk.press(desk.dock.save)
    desk.settle()
    assert [row["note"] for row in rows(path, "traces")] == ["east piece", "second upright", "true"]
    assert [row["name"] for row in rows(path, "sets")] == ["J1", "Bedding"]
    assert desk.dock.checked.shape.area() == pytest.approx(1, rel=0.03)
    (message,) = desk.messages()
    assert message.endswith("as one step.")

    analyse_in_a_shell("--snap", "0.05")
    desk.wait(lambda: desk.session.numbers["summary"]["snap_m"] == 0.05)


def test_checked_ground_that_the_file_refuses_is_saved_at_the_next_try(desk):
    path = desk.session.path

    def change_file(statement):
        gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_UPDATE).ExecuteSQL(statement)

    change_file("CREATE TRIGGER no BEFORE UPDATE ON summary BEGIN SELECT raise(ABORT, 'no'); END")
    desk.key("6")
    desk.drag((10, 10), (110, 110))
    desk.settle()
    desk.press(desk.dock.save)
    desk.wait(desk.messages)
    desk.settle()
    assert "save again" in desk.messages()[0]
    assert desk.dock.checked.shape.area() == pytest.approx(1, rel=0.03)
    change_file("DROP TRIGGER no")
    desk.press(desk.dock.save)
    desk.settle()
    assert '"checked"' in rows(path, "summary")[0]["settings"]
    assert not desk.session.needs_saving
