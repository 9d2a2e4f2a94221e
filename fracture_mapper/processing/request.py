"""A request is the values for one engine call, taken from an algorithm's parameters.

Making one looks at layers, so it belongs on the main thread. The slow part, copying what the
engine cannot read as it is, comes later.
"""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsMapLayer,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingUtils,
    QgsProperty,
    QgsVectorLayer,
)

from ..operations.schema import OUTPUT_KINDS, Kind, Operation, Parameter
from .clouds import assigned_crs, cloud_file, open_layer
from .names import identifier
from .open_files import file_of, has_unsaved_edits, layers_on, same_file, table_of, tables_in
from .origins import origins_of
from .parameters import evaluated, is_blank, plain_value, shown, takes_several
from .rasters import RasterCopy, raster_input
from .vectors import VectorCopy, is_as_stored, is_partial

# The layers that the engine finds in a file without being told.
_TABLES = {Kind.POINTS: "points", Kind.LINES: "traces", Kind.POLYGONS: "area"}
_ALSO_READ = (*_TABLES.values(), "cover", "broken_zones", "sets", "readings", "domains")


class Request:
    def __init__(
        self,
        algorithm: QgsProcessingAlgorithm,
        operation: Operation,
        given: dict[str, Any],
        context: QgsProcessingContext,
    ) -> None:
        self.values: dict[str, Any] = {}
        self.outputs: dict[Parameter, Path] = {}
        self.layers: list[QgsMapLayer] = []
        self.warnings: list[str] = []
        self.source: Path | None = None  # the first file of the input, which names the site
        self._algorithm, self._operation, self._context = algorithm, operation, context
        self._copied: list[QgsMapLayer] = []
        self._results_read: list[Path] = []
        self._new_rasters: list[Path] = []
        # The outputs come first, because what an input may be depends on them.
        for parameter in sorted(shown(operation), key=lambda p: p.kind not in OUTPUT_KINDS):
            name = identifier(operation, parameter)
            if parameter.kind is Kind.MODEL and not is_blank(given.get(f"{name}_FILE"), context):
                name += "_FILE"
            value = given.get(name)
            if is_blank(value, context):
                continue
            if takes_several(operation, parameter):
                # One by one, as parameterAsLayerList would pass over a file that it cannot open.
                several = evaluated(value, context)
                each = several if isinstance(several, list) else [several]
                self.values[parameter.name] = [self._read(parameter, name, one) for one in each]
            else:
                self.values[parameter.name] = self._read(parameter, name, value)
        self._check_saved()

    @contextmanager
    def ready(self, feedback: QgsProcessingFeedback) -> Iterator[dict[str, Any]]:
        """The values, with every copy written. If the work fails, no new copy is left."""
        with tempfile.TemporaryDirectory(dir=QgsProcessingUtils.tempFolder()) as temporary:
            try:
                for name in self.values:
                    self.values[name] = self._written(self.values[name], Path(temporary), feedback)
                yield self.values
            except BaseException:
                for path in self._new_rasters:
                    path.unlink()
                raise

    def _written(self, value: Any, temporary: Path, feedback: QgsProcessingFeedback) -> Any:
        if isinstance(value, list):
            return [self._written(item, temporary, feedback) for item in value]
        if isinstance(value, VectorCopy):
            return value.write(Path(tempfile.mkdtemp(dir=temporary)), feedback)
        if not isinstance(value, RasterCopy):
            return value
        main_output = self.values.get("output")
        path = (main_output.parent if main_output else temporary) / value.name
        if not path.exists():
            value.write(path, feedback)
            self._new_rasters.append(path)
        feedback.pushInfo(f"The engine reads {path} in place of the layer; keep that file.")
        return path

    def _read(self, parameter: Parameter, name: str, value: Any) -> Any:
        if parameter.kind is Kind.RASTER:
            layer = self._algorithm.parameterAsRasterLayer({name: value}, name, self._context)
            if not layer or not layer.isValid():
                return self._unreadable(name, value)
            self.source = self.source or file_of(layer)
            if any(same_file(file_of(layer), output) for output in self.outputs.values()):
                return file_of(layer)  # which the engine refuses
            return raster_input(layer)
        if parameter.kind is Kind.RESULT or parameter.kind in _TABLES:
            is_definition = isinstance(value, QgsProcessingFeatureSourceDefinition)
            source = value.source if is_definition else value
            layer = self._algorithm.parameterAsVectorLayer({name: source}, name, self._context)
            if not layer or not layer.isValid():
                return self._unreadable(name, source)
            self.layers.append(layer)
            self.source = self.source or file_of(layer)
            if parameter.kind is Kind.RESULT:
                return self._result(layer)
            return self._vector(parameter, name, value, layer)
        if parameter.kind is Kind.CLOUD and (
            layer := open_layer(evaluated(value, self._context), self._context)
        ):
            if crs := assigned_crs(layer):
                self.values.setdefault("crs", crs)
            return cloud_file(layer)
        definition = self._algorithm.parameterDefinition(name)
        plain = plain_value(definition, parameter.kind, {name: value}, self._context)
        if parameter.kind in OUTPUT_KINDS:
            self.outputs[parameter] = plain
        return plain

    def _unreadable(self, name: str, value: Any) -> str:
        """The engine says better than QGIS does what is wrong with a file."""
        if isinstance(value, QgsMapLayer):
            return str(file_of(value) or value.source())
        return str(self._algorithm.parameterAsString({name: value}, name, self._context))

    def _result(self, layer: QgsVectorLayer) -> Path:
        path = file_of(layer)
        if not path:
            raise QgsProcessingException(
                f"“{layer.name()}” is not a layer of a result; run “Analyse traces” on it first."
            )
        if layer.subsetString():
            self.warnings.append(
                f"The whole of {path.name} is used, without the filter on “{layer.name()}”; to "
                "apply it, run “Analyse traces” on that layer first."
            )
        self._results_read.append(path)
        return path

    def _vector(
        self, parameter: Parameter, name: str, value: Any, layer: QgsVectorLayer
    ) -> Path | VectorCopy:
        table, path = _TABLES[parameter.kind], file_of(layer)
        tables = tables_in(path)
        if parameter.name == "domains":
            table = parameter.name
        if len(tables) > 1 and table in tables and not table_of(layer) and not layer.project():
            # Given a bare file, QGIS takes whichever layer comes first.
            uri = f"{path}|layername={table}"
            layer = QgsProcessingUtils.mapLayerFromString(uri, self._context)
            is_definition = isinstance(value, QgsProcessingFeatureSourceDefinition)
            value = QgsProcessingFeatureSourceDefinition(value if is_definition else uri)
            value.source = QgsProperty.fromValue(uri)
        takes_settings = parameter is self._operation.input and any(
            option.name == "settings_from" for option in self._operation.options
        )
        is_traces = parameter.kind is Kind.LINES and table_of(layer) == table
        partial = is_partial(layer, value)
        if partial and table_of(layer) == table:
            self._check_not_replaced(path, layer)
        if takes_settings and not tables & {"area", "summary"}:
            self._take_origin(layer)
        if path and is_traces:
            self._results_read.append(path)
        if path and not partial and is_as_stored(layer, table):
            return path
        # A result's area is what was mapped, which says nothing of what was checked as labels.
        is_drawn = "area" in tables and "summary" not in tables
        # The copy is parted from its file's area and settings, which are still the defaults.
        if is_traces and parameter is self._operation.input and tables & {"area", "summary"}:
            self.values["settings_from"] = path
        elif is_traces and parameter is not self._operation.input and is_drawn:
            self.values.setdefault("area", path)
        self._copied.append(layer)
        source = self._algorithm.parameterAsSource({name: value}, name, self._context)
        return VectorCopy(layer, source, layer.name(), table, layer.source())

    def _take_origin(self, layer: QgsVectorLayer) -> None:
        """Traces that another tool took from a result keep its image, area and settings."""
        origins = {Path(str(file_of(x))): x for x in origins_of(layer, self._context)}
        if len(origins) > 1:
            names = " or ".join(sorted(path.name for path in origins))
            self.warnings.append(
                f"“{layer.name()}” may have come from {names}, so it takes the image and area of "
                "neither; give them, or close one result."
            )
        if len(origins) != 1:
            return
        ((path, traces),) = origins.items()
        self.values["settings_from"] = self.source = path
        self._results_read.append(path)
        if layer.featureCount() < traces.featureCount():
            self._check_not_replaced(path, layer)
            self.warnings.append(
                f"“{layer.name()}” has {layer.featureCount():,} of the {traces.featureCount():,} "
                f"traces of {path.name}, and takes its image and area. If they were chosen by "
                "place, give that place as the area, or the rock will look less fractured."
            )

    def _check_not_replaced(self, path: Path | None, part: QgsVectorLayer) -> None:
        if any(same_file(path, output) for output in self.outputs.values()):
            raise QgsProcessingException(
                f"{path} cannot be replaced using only a part of “{part.name()}”, as the rest "
                "would be lost; give the output another name."
            )

    def _check_saved(self) -> None:
        """Edits that the engine would not see must not be passed over in silence."""
        project = self._context.project()
        open_layers = [*self.layers, *(project.mapLayers().values() if project else ())]
        for layer in layers_on(self._results_read, open_layers):
            is_read = table_of(layer) in _ALSO_READ and layer not in self._copied
            if is_read and has_unsaved_edits(layer):
                raise QgsProcessingException(
                    f"“{layer.name()}” has edits that are not yet in {file_of(layer)}; save or "
                    "discard them first."
                )
