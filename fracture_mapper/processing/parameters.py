"""Each declared parameter as a Processing parameter, and its plain value read back."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameters,
    QgsProcessingParameterString,
    QgsProcessingParameterVectorDestination,
    QgsProcessingParameterVectorLayer,
    QgsProperty,
    QgsVariantUtils,
)

from ..operations.schema import OUTPUT_KINDS, Kind, Operation, Parameter
from .clouds import CloudParameter
from .names import identifier

# QGIS refuses a file that its filter does not match, and its own default demands an ending.
ANY_FILE = "All files (*)"

_FLAG = QgsProcessingParameterDefinition.Flag
_SOURCE = QgsProcessing.SourceType
_CLASSES = {
    Kind.RASTER: QgsProcessingParameterRasterLayer,
    Kind.POINTS: QgsProcessingParameterFeatureSource,
    Kind.LINES: QgsProcessingParameterFeatureSource,
    Kind.POLYGONS: QgsProcessingParameterFeatureSource,
    Kind.RESULT: QgsProcessingParameterVectorLayer,
    Kind.FILE: QgsProcessingParameterFile,
    Kind.CLOUD: CloudParameter,
    Kind.FOLDER: QgsProcessingParameterFile,
    Kind.MODEL: QgsProcessingParameterString,
    Kind.FIELD: QgsProcessingParameterField,
    Kind.TEXT: QgsProcessingParameterString,
    Kind.NUMBER: QgsProcessingParameterNumber,
    Kind.INTEGER: QgsProcessingParameterNumber,
    Kind.FLAG: QgsProcessingParameterBoolean,
    Kind.CHOICE: QgsProcessingParameterEnum,
    Kind.NEW_GEOPACKAGE: QgsProcessingParameterVectorDestination,
    Kind.NEW_RASTER: QgsProcessingParameterRasterDestination,
    Kind.NEW_FILE: QgsProcessingParameterFileDestination,
    Kind.NEW_FOLDER: QgsProcessingParameterFolderDestination,
}


def shown(operation: Operation) -> list[Parameter]:
    """The parameters that QGIS has: the inputs, then the main output, then the other outputs."""
    in_qgis = (parameter for parameter in operation.parameters if parameter.in_qgis)
    return sorted(in_qgis, key=lambda parameter: parameter.kind in OUTPUT_KINDS)


def takes_several(operation: Operation, parameter: Parameter) -> bool:
    """Inputs that are each done alone are left to QGIS's own batch mode."""
    return parameter.several and not operation.campaign


def definitions(
    operation: Operation, parameter: Parameter
) -> list[QgsProcessingParameterDefinition]:
    """One definition, or for a model two: a list of the shipped ones, and a file chooser."""
    name = identifier(operation, parameter)
    if takes_several(operation, parameter):
        definition = QgsProcessingParameterMultipleLayers(name, parameter.label, _SOURCE.TypeRaster)
    else:
        definition = _CLASSES[parameter.kind](name, parameter.label)
    definition.setHelp(parameter.help)
    if not parameter.required and parameter.default is None and parameter.kind is not Kind.FLAG:
        definition.setFlags(definition.flags() | _FLAG.FlagOptional)
    if parameter.advanced:
        definition.setFlags(definition.flags() | _FLAG.FlagAdvanced)
    if parameter.kind in OUTPUT_KINDS:
        is_report = ".html" in parameter.suffixes  # costs little, and is what most people want
        definition.setCreateByDefault(name == "OUTPUT" or is_report)
    else:
        definition.setDefaultValue(False if parameter.kind is Kind.FLAG else parameter.default)
    _constrain(definition, parameter)
    if parameter.kind is not Kind.MODEL:
        return [definition]
    chooser = QgsProcessingParameterFile(f"{name}_FILE", "Or a model of your own", optional=True)
    chooser.setHelp(f"A file of your own, to use in place of “{parameter.label}”.")
    chooser.setFileFilter(_input_filter(parameter))
    if parameter.advanced:
        chooser.setFlags(chooser.flags() | _FLAG.FlagAdvanced)
    return [definition, chooser]


def _constrain(definition: QgsProcessingParameterDefinition, parameter: Parameter) -> None:
    kind = parameter.kind
    if kind in (Kind.NUMBER, Kind.INTEGER):
        types = QgsProcessingParameterNumber.Type
        definition.setDataType(types.Double if kind is Kind.NUMBER else types.Integer)
        if parameter.minimum is not None:
            definition.setMinimum(parameter.minimum)
        if parameter.maximum is not None:
            definition.setMaximum(parameter.maximum)
        if kind is Kind.NUMBER and parameter.default is not None:  # rather than 30.000000
            definition.setMetadata({"widget_wrapper": {"decimals": 2}})
    elif kind is Kind.CHOICE:
        definition.setOptions(list(parameter.choices))
        definition.setUsesStaticStrings(True)  # a saved model then survives a change of order
    elif kind is Kind.MODEL and parameter.choices:
        blank = [""] if parameter.default is None else []
        definition.setMetadata({"widget_wrapper": {"value_hints": [*blank, *parameter.choices]}})
    elif kind is Kind.POINTS:
        definition.setDataTypes([_SOURCE.TypeVector])  # or a table of pixel numbers
    elif kind is Kind.LINES:
        definition.setDataTypes([_SOURCE.TypeVectorLine])
    elif kind is Kind.POLYGONS:
        definition.setDataTypes([_SOURCE.TypeVectorPolygon])
    elif kind is Kind.FIELD:
        definition.setParentLayerParameterName("INPUT")
    elif kind is Kind.FOLDER:
        definition.setBehavior(QgsProcessingParameterFile.Behavior.Folder)
    elif kind is Kind.FILE:
        definition.setFileFilter(_input_filter(parameter))
    elif kind is Kind.CLOUD:
        definition.file_filter = _input_filter(parameter)
    elif kind is Kind.NEW_FILE and parameter.suffixes:
        formats = (f"{suffix[1:].upper()} files (*{suffix})" for suffix in parameter.suffixes)
        definition.setFileFilter(";;".join(formats))


def _input_filter(parameter: Parameter) -> str:
    patterns = " ".join(f"*{suffix}" for suffix in parameter.suffixes)
    return f"{parameter.label} ({patterns});;{ANY_FILE}" if patterns else ANY_FILE


def evaluated(value: Any, context: QgsProcessingContext) -> Any:
    """A value as it is, or the result of its expression."""
    is_expression = isinstance(value, QgsProperty)
    return value.value(context.expressionContext())[0] if is_expression else value


def is_blank(value: Any, context: QgsProcessingContext) -> bool:
    """Whether a value is unset. QGIS would read an unset number as 0."""
    if isinstance(value, QgsProcessingOutputLayerDefinition):  # as a batch wraps even an empty cell
        value = value.sink
    value = evaluated(value, context)
    if isinstance(value, (str, list)):
        return not value
    return value is None or (hasattr(value, "isNull") and bool(QgsVariantUtils.isNull(value)))


def plain_value(
    definition: QgsProcessingParameterDefinition,
    kind: Kind,
    given: dict[str, Any],
    context: QgsProcessingContext,
) -> Any:
    """The value of a parameter that is not a layer."""
    read = QgsProcessingParameters
    if kind in (Kind.NEW_GEOPACKAGE, Kind.NEW_RASTER):
        return Path(read.parameterAsOutputLayer(definition, given, context)).absolute()
    if kind in (Kind.NEW_FILE, Kind.NEW_FOLDER):
        return Path(read.parameterAsFileOutput(definition, given, context)).absolute()
    reader = {
        Kind.NUMBER: read.parameterAsDouble,
        Kind.INTEGER: read.parameterAsInt,
        Kind.FLAG: read.parameterAsBoolean,
    }.get(kind, read.parameterAsString)
    return reader(definition, given, context)
