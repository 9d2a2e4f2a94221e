import pytest
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFeatureRequest,
    QgsGeometry,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProcessingModelOutput,
    QgsProcessingModelParameter,
    QgsProcessingParameterFeatureSource,
    QgsVectorLayer,
)

from fracture_mapper.operations.learning import EVALUATE
from fracture_mapper.processing.algorithm import OperationAlgorithm
from fracture_mapper.processing.request import Request
from tests.processing.helpers import Task, line, open_layer, rows, run


def draw(layer, *ends):
    layer.startEditing()
    feature = QgsFeature(layer.fields())
    feature.setGeometry(QgsGeometry.fromWkt(line(*ends)))
    if "fid" in layer.fields().names():
        feature["fid"] = "Autogenerate"  # as QGIS's drawing tool leaves it
    layer.addFeature(feature)


def test_a_bare_file_gives_its_traces_and_its_area(result):
    assert [row["note"] for row in rows(result, "traces")] == [f"n{n}" for n in range(6)]
    assert rows(result, "summary")[0]["p21"] == pytest.approx(0.34, rel=0.002)


def test_a_selection_is_analysed_in_the_results_own_area(result, tmp_path):
    traces = open_layer(result, "traces")
    traces.selectByExpression("length_m > 7")
    selected = QgsProcessingFeatureSourceDefinition(traces.id(), selectedFeaturesOnly=True)
    outputs = run("analyse", INPUT=selected, OUTPUT=tmp_path / "long.gpkg")
    assert outputs["TRACE_COUNT"] == 3
    assert outputs["P21"] == pytest.approx(0.24, rel=0.002)


def test_a_filter_and_unsaved_edits_both_count(result, tmp_path):
    traces = open_layer(result, "traces")
    assert open_layer(result, "area").featureCount() == 1
    traces.setSubsetString("length_m < 7")
    draw(traces, 1, 9, 6, 9)
    task = Task("analyse", INPUT=traces.id(), OUTPUT=tmp_path / "shown.gpkg").wait()
    assert task.outputs["P21"] == pytest.approx(0.15, rel=0.002)
    notes = {row["note"] for row in rows(task.outputs["OUTPUT"], "traces")}
    assert notes == {"n3", "n4", "n5", None}
    assert traces.isModified()


def test_a_scratch_layer_is_measured_in_the_crs_that_the_project_gives_it(result, tmp_path):
    scratch = QgsVectorLayer("LineString?crs=EPSG:3857", "my: lines?", "memory")
    scratch.setCrs(QgsCoordinateReferenceSystem("EPSG:32633"))
    draw(scratch, 1, 1, 6, 1)
    draw(scratch, 1, 5, 1, 15)
    run("analyse", INPUT=scratch, AREA=result, OUTPUT=tmp_path / "drawn.gpkg")
    lengths = [row["length_m"] for row in rows(tmp_path / "drawn.gpkg", "traces")]
    assert lengths == pytest.approx([5, 5], rel=0.002)


def test_a_part_of_the_traces_cannot_replace_them_all(result):
    traces = open_layer(result, "traces")
    traces.setSubsetString("length_m > 7")
    with pytest.raises(QgsProcessingException, match="the rest would be lost"):
        run("analyse", INPUT=traces, OUTPUT=result)
    assert len(rows(result, "traces")) == 6


def test_unsaved_edits_that_the_engine_would_miss_are_refused(result, tmp_path):
    area = open_layer(result, "area")
    area.startEditing()
    area.translateFeature(1, 5, 0)
    with pytest.raises(QgsProcessingException, match="“area” has edits that are not yet in"):
        run("analyse", INPUT=result, OUTPUT=tmp_path / "again.gpkg")


def test_any_layer_of_a_result_stands_for_it(result, tmp_path):
    outputs = run("report", INPUT=open_layer(result, "sets"), OUTPUT=tmp_path / "report.html")
    assert outputs["OUTPUT"] == str(tmp_path / "report.html")
    assert "<html" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_labels_with_unsaved_edits_are_not_taken_as_checked_everywhere(result):
    traces = open_layer(result, "traces")
    draw(traces, 1, 9, 6, 9)
    algorithm = OperationAlgorithm(EVALUATE)
    algorithm.initAlgorithm()
    request = Request(algorithm, EVALUATE, {"LABELS": traces}, QgsProcessingContext())
    assert request.values["labels"].source.featureCount() == 7
    assert "area" not in request.values


def test_products_take_drawn_lines_and_add_their_layers_to_an_open_result(result):
    traces = open_layer(result, "traces")
    tape = QgsVectorLayer("LineString?crs=EPSG:32633", "tape", "memory")
    draw(tape, 3.5, 0, 3.5, 10)
    survey = run("scanline", INPUT=traces, LINES=tape, OUTPUT=result)
    assert survey["FREQUENCY_PER_M"] == pytest.approx(0.3, rel=0.002)
    grid = run("intensity", INPUT=survey["OUTPUT"], CELL_SIZE=5.01, OUTPUT=result)
    assert grid["P21"] == pytest.approx(0.34, rel=0.002)
    for uri in (survey["SCANLINE_LOG"], grid["INTENSITY"]):
        assert QgsVectorLayer(uri).featureCount() > 0
    assert traces.featureCount() == 6


def filtered_model(expression):
    """Extract by expression, and then Analyse traces."""
    source, model = QgsProcessingModelChildParameterSource, QgsProcessingModelAlgorithm()
    lines = QgsProcessingParameterFeatureSource("lines")
    model.addModelParameter(lines, QgsProcessingModelParameter("lines"))
    inputs = {"INPUT": source.fromModelParameter("lines")}
    for name, values in (
        (
            "native:extractbyexpression",
            {**inputs, "EXPRESSION": source.fromStaticValue(expression)},
        ),
        ("fracturemapper:analyse", {"INPUT": source.fromChildOutput("native", "OUTPUT")}),
    ):
        child = QgsProcessingModelChildAlgorithm(name)
        child.setChildId(name.partition(":")[0])
        for key, value in values.items():
            child.addParameterSources(key, [value])
        model.addChildAlgorithm(child)
    output = QgsProcessingModelOutput("result")
    output.setChildOutputName("OUTPUT")
    model.childAlgorithm("fracturemapper").setModelOutputs({"result": output})
    model.updateDestinationParameters()
    return model


@pytest.mark.parametrize(("expression", "count"), [("trace_id <= 2", 2), ("false", 0)])
def test_a_filter_in_a_model_keeps_the_image_and_the_area(image, tmp_path, expression, count):
    whole = run("map", INPUT=image, OUTPUT=tmp_path / "whole.gpkg")
    model, part = filtered_model(expression), tmp_path / "part.gpkg"
    (output,) = model.destinationParameterDefinitions()
    task = Task(model, lines=whole["TRACES"], **{output.name(): part}).wait()
    assert task.succeeded, task.feedback.textLog()
    (summary,) = rows(part, "summary")
    assert (summary["trace_count"], summary["area_m2"]) == (count, pytest.approx(whole["AREA_M2"]))
    assert image.name in summary["settings"]


def test_extracted_traces_find_their_result_in_the_project_and_cannot_replace_it(result, tmp_path):
    traces = open_layer(result, "traces")
    long = traces.materialize(QgsFeatureRequest().setFilterExpression("length_m > 7"))
    outputs = run("analyse", INPUT=long, OUTPUT=tmp_path / "long.gpkg")
    assert outputs["P21"] == pytest.approx(0.24, rel=0.002)
    with pytest.raises(QgsProcessingException, match="the rest would be lost"):
        run("analyse", INPUT=long, OUTPUT=result)


def test_a_layer_that_is_removed_while_its_run_waits_is_named(project, tmp_path):
    layer = project.addMapLayer(QgsVectorLayer("LineString?crs=EPSG:32633", "drawn", "memory"))
    draw(layer, 1, 1, 9, 9)
    context, feedback = QgsProcessingContext(), QgsProcessingFeedback()
    context.setProject(project)
    given = {"INPUT": layer.id(), "OUTPUT": str(tmp_path / "a.gpkg")}
    algorithm = QgsApplication.processingRegistry().createAlgorithmById("fracturemapper:analyse")
    algorithm.prepare(given, context, feedback)
    project.clear()
    with pytest.raises(QgsProcessingException, match="“drawn” was closed"):
        algorithm.processAlgorithm(given, context, feedback)
