import pytest
from processing.gui.Postprocessing import handleAlgorithmResults
from qgis.core import Qgis, QgsProcessingException, QgsProcessingOutputLayerDefinition
from qgis.gui import QgsDualView, QgsMapCanvas

from fracture_mapper.processing.open_files import open_with_styles
from tests.processing.helpers import Task, open_layer, rows, run


def test_the_review_loop_refreshes_the_layers_that_are_open(result, project):
    traces, sets = open_layer(result, "traces"), open_layer(result, "sets")
    table, canvas = QgsDualView(), QgsMapCanvas()
    table.init(traces, canvas)
    legend = [category.label() for category in traces.renderer().categories()]
    traces.startEditing()
    traces.deleteFeatures([1, 2])
    traces.commitChanges(stopEditing=False)

    output = QgsProcessingOutputLayerDefinition(str(result), project)
    task = Task("analyse", INPUT=traces.id(), OUTPUT=output).wait()
    handleAlgorithmResults(task.algorithm, task.context, task.feedback, task.outputs)

    assert task.outputs["P21"] == pytest.approx(0.18, rel=0.002)
    assert [feature["note"] for feature in traces.getFeatures()] == ["n2", "n3", "n4", "n5"]
    assert sum(feature["count"] for feature in sets.getFeatures()) == 4
    assert [category.label() for category in traces.renderer().categories()] != legend
    model = table.masterModel()
    note = model.fieldCol(traces.fields().lookupField("note"))
    cells = [model.index(row, note).data() for row in range(model.rowCount())]
    assert cells == ["n2", "n3", "n4", "n5"]
    sources = [layer.source() for layer in project.mapLayers().values()]
    assert len(sources) == len(set(sources))
    project.clear()
    assert len(rows(result, "traces")) == 4
    assert rows(result, "pragma_integrity_check") == [{"integrity_check": "ok"}]


def test_an_output_with_unsaved_edits_is_not_replaced(result):
    traces = open_layer(result, "traces")
    traces.startEditing()
    traces.deleteFeature(1)
    with pytest.raises(QgsProcessingException, match="“traces” has unsaved edits"):
        run("analyse", INPUT=traces, OUTPUT=result)
    assert traces.isModified()


def test_nor_is_it_if_the_edits_are_made_during_the_run(result, analysed):
    traces = open_layer(result, "traces")
    task = Task("analyse", INPUT=analysed, OUTPUT=result)
    traces.startEditing()
    traces.deleteFeature(1)
    assert not task.wait().succeeded
    assert "“traces” has unsaved edits" in task.feedback.textLog()
    assert traces.isModified()
    assert not list(result.parent.glob(".partial*"))


def test_nor_if_that_would_end_the_editing_of_another_file(result, analysed, project):
    project.setTransactionMode(Qgis.TransactionMode.BufferedGroups)
    open_layer(result, "traces")
    other = open_layer(analysed, "area")
    other.startEditing()
    other.deleteFeature(1)
    task = Task("analyse", INPUT=result, OUTPUT=result)
    assert not task.wait().succeeded
    assert "“area” has unsaved edits" in task.feedback.textLog()
    assert other.isModified()
    other.rollBack()


def test_no_style_of_an_open_layer_keeps_an_old_legend(result, project):
    traces = project.addMapLayer(open_with_styles(f"{result}|layername=traces", "Traces"))
    styles = traces.styleManager()
    by_set, names = styles.currentStyle(), set(styles.styles())
    other = min(names - {by_set})
    styles.addStyleFromLayer("Mine")
    styles.setCurrentStyle(other)
    field = traces.renderer().classAttribute()

    run("analyse", INPUT=traces, SETS="80-100", OUTPUT=result)

    assert set(styles.styles()) == {*names, "Mine"}
    assert styles.currentStyle() == by_set
    assert "(71%)" in traces.renderer().categories()[0].label()
    styles.setCurrentStyle(other)
    assert traces.renderer().classAttribute() == field
