import importlib.util

import pytest
from qgis.core import (
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingOutputHtml,
    QgsProcessingParameterDefinition,
)

from fracture_mapper.operations import OPERATIONS
from fracture_mapper.operations.schema import Kind, Operation, Parameter
from fracture_mapper.processing.algorithm import OperationAlgorithm
from fracture_mapper.processing.parameters import definitions
from fracture_mapper.processing.request import Request

FLAG = QgsProcessingParameterDefinition.Flag


def algorithm(name):
    return QgsApplication.processingRegistry().algorithmById(f"fracturemapper:{name}")


def test_this_qgis_has_none_of_the_engines_libraries():
    libraries = ("rasterio", "pyogrio", "openvino", "onnx", "torch", "cv2", "numba", "skimage")
    assert [name for name in libraries if importlib.util.find_spec(name)] == []


@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_each_operation_is_an_algorithm_with_all_that_it_declares(operation):
    made = algorithm(operation.name.replace("-", ""))
    assert made.displayName() == operation.title
    assert operation.help[:20] in made.shortHelpString()
    for parameter, name in ((operation.input, "INPUT"), (operation.output, "OUTPUT")):
        assert bool(made.parameterDefinition(name)) == bool(parameter)
    for option in operation.options:
        definition = made.parameterDefinition(option.name.upper())
        assert bool(definition) == option.in_qgis
        if definition:
            assert definition.help() == option.help
            assert bool(definition.flags() & FLAG.FlagAdvanced) == option.advanced
    for declared in (*operation.layers, *operation.headlines):
        assert made.outputDefinition(declared.name.upper()).description() == declared.label


def test_the_everyday_dialog_is_short():
    parameters = algorithm("map").parameterDefinitions()
    everyday = [p for p in parameters if not (p.flags() & FLAG.FlagAdvanced or p.isDestination())]
    assert len(everyday) <= 9
    assert "MODEL_FILE" in [p.name() for p in everyday], "a taught model must be easy to choose"


def test_the_report_is_an_output_for_the_results_viewer():
    assert isinstance(algorithm("map").outputDefinition("REPORT"), QgsProcessingOutputHtml)
    assert isinstance(algorithm("report").outputDefinition("OUTPUT"), QgsProcessingOutputHtml)


@pytest.mark.parametrize("kind", Kind)
def test_every_kind_has_a_definition(kind):
    parameter = Parameter("x", kind, "Label", "Help.", choices=("a",), suffixes=(".b",))
    assert definitions(OPERATIONS["doctor"], parameter)[0].description() == "Label"


@pytest.mark.parametrize(
    ("kind", "given", "expected"),
    [
        (Kind.NUMBER, {"X": "0.25"}, {"x": 0.25}),
        (Kind.NUMBER, {"X": 0}, {"x": 0}),
        (Kind.NUMBER, {"X": None}, {}),
        (Kind.INTEGER, {"X": 3.0}, {"x": 3}),
        (Kind.INTEGER, {"X": ""}, {}),
        (Kind.FLAG, {"X": "false"}, {"x": False}),
        (Kind.CHOICE, {"X": "b"}, {"x": "b"}),
        (Kind.CHOICE, {}, {}),
        (Kind.TEXT, {"X": "60/180"}, {"x": "60/180"}),
        (Kind.MODEL, {"X": "a"}, {"x": "a"}),
        (Kind.MODEL, {"X": "a", "X_FILE": "mine.onnx"}, {"x": "mine.onnx"}),
        (Kind.NEW_RASTER, {"X": None}, {}),
    ],
)
def test_a_value_reaches_the_engine_as_given_and_an_unset_one_does_not(kind, given, expected):
    option = Parameter("x", kind, "Label", "Help.", choices=("a", "b"))
    operation = Operation("try", "Try", "Tests", "Help.", "none:none", options=(option,))
    made = OperationAlgorithm(operation)
    made.initAlgorithm()
    assert Request(made, operation, given, QgsProcessingContext()).values == expected


@pytest.mark.parametrize("name", ["WALL.LAZ", "wall.las", "wall"])
def test_the_engine_and_not_the_file_filter_judges_an_input_file(name):
    assert algorithm("faceortho").parameterDefinition("INPUT").checkValueIsAcceptable(name)
