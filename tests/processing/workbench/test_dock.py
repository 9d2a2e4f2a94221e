import sqlite3
from contextlib import closing

import pytest
from qgis.core import QgsFeature, QgsGeometry, QgsRectangle, QgsRenderContext
from qgis.PyQt.QtCore import QPoint, QPointF, Qt, QUrl
from qgis.PyQt.QtGui import QColor, QDesktopServices
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QColorDialog, QLabel

from tests.processing.helpers import EAST, NORTH, ROOT, rows, run
from tests.processing.workbench.desk import LEFT, PLAIN


def selected(desk):
    return sorted(feature["note"] for feature in desk.traces.selectedFeatures())


def legend(desk):
    desk.settle()
    return [category.label() for category in desk.traces.renderer().categories()]


def colours(desk):
    """Of each trace that the map draws, by its note."""
    desk.settle()
    renderer, context = desk.traces.renderer().clone(), QgsRenderContext()
    renderer.startRender(context, desk.traces.fields())
    found = {}
    for feature in desk.traces.getFeatures():
        context.expressionContext().setFeature(feature)
        if symbol := renderer.symbolForFeature(feature, context):
            found[feature["note"]] = symbol.symbolLayers()[-1].color().name()
    renderer.stopRender(context)
    return found


def click_set(desk, index, modifiers=PLAIN, tick=False):
    table = desk.dock.figures.sets.table
    box = table.visualItemRect(table.topLevelItem(index))
    at = QPoint(box.left() + 9, box.center().y()) if tick else box.center()
    QTest.mouseClick(table.viewport(), LEFT, modifiers, at)


def test_selection_goes_both_ways_and_any_edit_refreshes_the_numbers(desk, project, tmp_path):
    figures = desk.dock.figures
    east = figures.diagram.to_screen().map(QPointF(0.3, 0.07)).toPoint()  # on 103°
    QTest.mouseClick(figures.diagram, LEFT, PLAIN, east)
    assert selected(desk) == ["east piece", "false", "west piece"]
    assert [item.text(0) for item in figures.sets.table.selectedItems()] == ["J2"]
    assert figures.sets.table.topLevelItem(0).text(3) == "1.4 m*"
    click_set(desk, 0)
    assert selected(desk) == ["first upright", "second upright"]

    # As QGIS's own Add Line does it.
    feature = QgsFeature(desk.traces.fields())
    feature.setGeometry(QgsGeometry.fromPolylineXY([desk.ground((x, 20)) for x in (10, 310)]))
    feature["note"] = "drawn"
    before, texts = legend(desk), [label.text() for label in figures.findChildren(QLabel)]
    desk.traces.startEditing()
    desk.traces.addFeature(feature)
    assert colours(desk)["drawn"] == colours(desk)["false"] != colours(desk)["first upright"]
    assert legend(desk) != before
    assert [label.text() for label in figures.findChildren(QLabel)] != texts
    project.write(str(tmp_path / "site.qgs"))
    assert 'attr="set_id"' in (tmp_path / "site.qgs").read_text()
    assert "map_get" not in (tmp_path / "site.qgs").read_text()
    desk.press(desk.dock.undo)
    assert legend(desk) == before

    desk.traces.styleManager().setCurrentStyle("By persistence")
    desk.press(desk.dock.redo)
    desk.settle()
    desk.traces.styleManager().setCurrentStyle("By set")
    assert colours(desk)["drawn"] == colours(desk)["false"]
    (fid,) = desk.traces.editBuffer().addedFeatures()
    desk.traces.changeGeometry(
        fid, QgsGeometry.fromPolylineXY([desk.ground((20, y)) for y in (9, 300)])
    )
    assert colours(desk)["drawn"] == colours(desk)["first upright"]


def test_sets_are_renamed_recoloured_hidden_moved_and_merged(desk):
    sets = desk.dock.figures.sets
    click_set(desk, 1)
    desk.press(sets.rename)
    QTest.keyClicks(QApplication.focusWidget(), "<b>S1 & 'S2'")
    QTest.keyClick(QApplication.focusWidget(), Qt.Key.Key_Return)
    assert legend(desk)[1].startswith("<b>S1 & 'S2' 10")
    assert desk.canvas.mapTool() not in desk.dock.toolbox.tools.values(), "typing is no shortcut"

    desk.press(sets.recolour)
    dialog = sets.findChild(QColorDialog)
    dialog.setCurrentColor(QColor("#123456"))
    dialog.accept()
    assert colours(desk)["false"] == "#123456"

    count = desk.summary("trace_count")
    click_set(desk, 1, tick=True)
    assert sorted(colours(desk)) == ["first upright", "second upright"]
    desk.key("4")
    desk.click((160, 288))
    assert desk.summary("trace_count") == count, "what is hidden is counted, and safe"
    click_set(desk, 1, tick=True)

    desk.traces.selectByExpression("note = 'false'")
    sets.targets.aboutToShow.emit()
    sets.targets.actions()[0].trigger()
    assert colours(desk)["false"] == colours(desk)["first upright"]

    desk.press(desk.dock.save)
    desk.settle()
    stored = {row["name"]: (row["count"], row["colour"]) for row in rows(desk.session.path, "sets")}
    assert (stored["J1"], stored["<b>S1 & 'S2'"]) == ((3, None), (2, "#123456"))

    click_set(desk, 0)
    click_set(desk, 1, Qt.KeyboardModifier.ControlModifier)
    desk.press(sets.merge)
    assert len(set(colours(desk).values())) == 1
    desk.undo()
    assert colours(desk)["west piece"] == "#123456"


def test_merging_takes_readings_along_even_in_an_older_result(empty_desk, flawed, tmp_path):
    (tmp_path / "compass.csv").write_text("Dip,Dip direction\n5,300\n")
    run("analyse", INPUT=flawed, READINGS=tmp_path / "compass.csv", OUTPUT=flawed)
    with closing(sqlite3.connect(flawed)) as database, database:
        database.execute("ALTER TABLE readings DROP COLUMN moved_to")
    desk = empty_desk.open(flawed, (EAST, NORTH), 0.01)
    click_set(desk, 0)
    click_set(desk, 2, Qt.KeyboardModifier.ControlModifier)
    desk.press(desk.dock.figures.sets.merge)
    assert desk.summary("set_count") == 2
    desk.undo()
    assert desk.summary("set_count") == 3
    desk.redo()
    desk.settle()
    desk.press(desk.dock.save)
    desk.settle()
    assert [row["reading_count"] for row in rows(flawed, "sets")] == [1, 0]


def test_review_makes_a_change_or_remembers_not_to(desk, project):
    review = desk.dock.toolbox.review

    def question():
        desk.settle()
        desk.wait(lambda: review.place or "is left" in review.question.text())
        return review.question.text()

    desk.canvas.setExtent(QgsRectangle(desk.ground((0, 200)), desk.ground((50, 250))))
    desk.key("7")
    assert question().endswith("outside the view.")
    desk.key("7")
    desk.look()
    whole = desk.canvas.extent()
    desk.key("7")
    first = question()
    assert "Join" in first
    assert desk.canvas.extent() != whole
    assert desk.canvas.extent().contains(desk.ground((155, 91)))
    desk.key("y")
    assert question() != first
    assert desk.summary("trace_count") == 4
    desk.undo()
    assert question() == first

    desk.key("0")
    assert not project.layerTreeRoot().findLayer(desk.traces).isVisible()
    desk.key("l")
    assert question() != first
    desk.key("7")
    assert desk.canvas.extent().toString(3) == whole.toString(3)
    desk.key("7")
    assert question() == first

    desk.key("n")
    assert question() != first
    assert desk.summary("trace_count") == 5
    desk.press(desk.dock.save)
    assert question() != first
    assert not desk.traces.isModified()


def test_the_slider_previews_and_then_applies_as_one_step(empty_desk, tmp_path):
    image = ROOT / "fracture_mapper" / "sample" / "pavement.tif"
    run("map", INPUT=image, SENSITIVITY=0.1, OUTPUT=tmp_path / "pavement.gpkg")
    desk, slider = empty_desk, empty_desk.dock.sensitivity
    desk.open(tmp_path / "pavement.gpkg", (0, 0), 1)
    desk.canvas.setExtent(desk.traces.extent())
    before = desk.summary("total_length_m")
    QTest.keyClick(slider.slider, Qt.Key.Key_End)
    desk.wait(lambda: not slider.added.shape.isNull())
    assert not desk.traces.isModified()
    desk.press(slider.apply)
    assert desk.summary("total_length_m") > before
    assert slider.added.shape.isNull()
    assert slider.slider.value() == slider.slider.maximum()
    desk.undo()
    assert desk.summary("total_length_m") == pytest.approx(before)
    assert slider.slider.value() == 2


def test_the_report_and_the_sheet_are_of_the_map_as_it_is(desk, project, monkeypatch):
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", opened.append)
    sent = desk.session.path.with_name("côte & mur_report.html")
    sent.write_text("as sent to the client")
    desk.key("4")
    desk.click((160, 288))
    for count, name in enumerate(("report", "sheet"), start=1):
        desk.press(desk.dock.make[name])
        desk.wait(lambda: not desk.dock.products.running)
        assert len(opened) == count, desk.messages()
    assert opened[0] == QUrl.fromLocalFile(str(sent.with_name("côte & mur_report_2.html")))
    assert sent.read_text() == "as sent to the client"
    assert sent.with_name("côte & mur_sheet.pdf").stat().st_size > 10_000
    assert rows(desk.session.path, "summary")[0]["trace_count"] == 4
    assert len(project.layoutManager().layouts()) == 1
    assert list(desk.dock.results.sessions) == [desk.session.path]


def test_teaching_asks_for_checked_ground_and_learns_from_it(desk, monkeypatch):
    desk.press(desk.dock.make["train"])
    assert not desk.dock.products.running
    desk.drag((0, 0), (100, 50), (320, 160))
    desk.settle()
    assert desk.dock.checked.shape.area() == pytest.approx(3.2 * 1.6, rel=0.02)
    assert desk.dock.checked.shape.boundingBox().yMaximum() == pytest.approx(NORTH, abs=0.02)
    assert desk.dock.checked.shape.boundingBox().xMinimum() == pytest.approx(EAST, abs=0.02)

    start = desk.dock.products._run
    briefly = {"STEPS": 1, "HOLDOUT": 0}
    monkeypatch.setattr(desk.dock.products, "_run", lambda *a: start(*a[:3], a[3] | briefly))
    desk.press(desk.dock.make["train"])
    desk.wait(lambda: not desk.dock.products.running)
    assert desk.session.path.with_name("côte & mur_model.onnx").exists(), desk.messages()
    assert "_model.onnx" in desk.messages()[0]
