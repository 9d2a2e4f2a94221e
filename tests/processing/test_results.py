import processing
import pytest
from processing.gui.Postprocessing import handleAlgorithmResults
from qgis.core import (
    Qgis,
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingModelAlgorithm,
    QgsProcessingOutputLayerDefinition,
    QgsTask,
    QgsVectorLayer,
)

from fracture_mapper.operations.mapping import MAP
from tests.processing.helpers import ROOT, Task, end_idle_threads, wait_until, write_wall


def loaded(site, *others):
    """The layers that a plain result has. It has no readings or domains."""
    always = ("traces", "broken_zones", "cover", "area", "sets")
    labels = [layer.label for layer in MAP.layers if layer.name in always]
    return [f"{label} ({site})" for label in (*labels, *others)]


def run_and_load(name, **parameters):
    task = Task(name, **parameters).wait()
    assert task.succeeded, task.feedback.textLog()
    assert handleAlgorithmResults(task.algorithm, task.context, task.feedback, task.outputs)
    return task


def tree(project):
    groups = project.layerTreeRoot().children()
    return {group.name(): [node.name() for node in group.children()] for group in groups}


def test_map_loads_one_group_with_the_traces_coloured_by_set(image, project, tmp_path):
    task = run_and_load(
        "map",
        INPUT=image,
        OUTPUT=QgsProcessingOutputLayerDefinition(str(tmp_path / "north wall.gpkg"), project),
        PROBABILITY=QgsProcessingOutputLayerDefinition(QgsProcessing.TEMPORARY_OUTPUT, project),
    )
    assert tree(project) == {"north wall": loaded("north wall", "Fracture probability")}
    (traces,) = project.mapLayersByName("Traces (north wall)")
    assert traces.renderer().classAttribute() == "set_id"
    assert len(traces.styleManager().styles()) >= 4
    assert traces.featureCount() == task.outputs["TRACE_COUNT"] >= 4
    (probability,) = project.mapLayersByName("Fracture probability (north wall)")
    assert probability.renderer().type() == "singlebandpseudocolor"
    for name in ("TRACES", "SETS", "NODES", "BRANCHES", "AREA", "SUMMARY"):
        assert QgsVectorLayer(task.outputs[name]).featureCount() > 0
    assert task.feedback.progress() == pytest.approx(100)


def test_temporary_results_get_a_group_each_and_others_are_not_loaded(result, project, tmp_path):
    temporary = QgsProcessingOutputLayerDefinition(QgsProcessing.TEMPORARY_OUTPUT, project)
    for output in (temporary, temporary, tmp_path / "unseen.gpkg"):
        run_and_load("analyse", INPUT=result, OUTPUT=output)
    assert tree(project) == dict.fromkeys(("Analyse traces 2", "Analyse traces"), loaded("slope"))


def test_a_model_loads_only_its_final_result(image, project, tmp_path):
    model = QgsProcessingModelAlgorithm()
    assert model.fromFile(str(ROOT / "fracture_mapper" / "processing" / "map_in_stages.model3"))
    assert model.validate() == (True, [])
    output = QgsProcessingOutputLayerDefinition(str(tmp_path / "staged.gpkg"), project)
    run_and_load(model, image=image, result=output, report=tmp_path / "staged.html")
    assert tree(project) == {"staged": loaded("staged")}


def test_the_demo_shows_its_sample_under_its_traces(project):
    task = run_and_load("demo", OUTPUT=QgsProcessing.TEMPORARY_OUTPUT)
    assert tree(project) == {"Fracture Mapper demo": loaded("sample", "Image")}
    assert "Report: " in task.feedback.textLog()
    assert "nodes_i" not in task.feedback.textLog()
    assert task.outputs["REPORT"].endswith(".html")


def test_a_loaded_face_keeps_its_crs_when_the_tasks_thread_has_ended(project, tmp_path):
    QgsCoordinateReferenceSystem.invalidateCache()  # as if QGIS had never met a face
    output = QgsProcessingOutputLayerDefinition(str(tmp_path / "wall.tif"), project)
    run_and_load("faceortho", INPUT=write_wall(tmp_path / "wall.ply", 3000), OUTPUT=output)
    (face,) = project.mapLayers().values()
    assert face.crs().axisOrdering()  # any use on this thread, such as drawing it
    end_idle_threads()
    assert face.thread() == face.dataProvider().thread() == project.thread()
    assert "Rock face" in face.crs().toWkt(Qgis.CrsWktVariant.Wkt2_2019)


def test_a_script_that_is_a_task_leaves_nothing_of_its_thread_in_the_project(project, result):
    QgsCoordinateReferenceSystem.invalidateCache()
    outputs = []

    def script(_):
        context = QgsProcessingContext()
        context.setProject(project)
        given = {"INPUT": str(result), "OUTPUT": str(result.with_suffix(".pdf"))}
        outputs.append(processing.run("fracturemapper:sheet", given, context=context))

    task = QgsTask.fromFunction("A script", script)
    QgsApplication.taskManager().addTask(task)
    wait_until(lambda: not QgsApplication.taskManager().countActiveTasks())
    end_idle_threads()
    assert project.layoutManager().layoutByName(outputs[0]["LAYOUT"]).thread() == project.thread()
    assert {layer.thread() for layer in project.mapLayers().values()} == {project.thread()}
    assert all("UTM" in layer.crs().toWkt() for layer in project.mapLayers().values())
