"""An operation as a Processing algorithm: parameters in, one engine call, declared outputs out."""

from __future__ import annotations

from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputHtml,
    QgsProcessingOutputNumber,
    QgsProcessingOutputVectorLayer,
    QgsProject,
)

from ..operations.mapping import MAP
from ..operations.schema import Kind, Operation, Parameter
from . import engine
from .copies import Algorithm
from .main_thread import on_main_thread
from .names import TAGS, algorithm_name, identifier
from .open_files import OpenOutputs
from .parameters import definitions, shown
from .request import Request
from .results import ResultGroup, is_temporary, layer_uris, site_of


class OperationAlgorithm(Algorithm):
    def __init__(self, operation: Operation) -> None:
        super().__init__()
        self._operation = operation
        self._layers = operation.layers
        self._refusal: QgsProcessingException | None = None
        self._group: ResultGroup | None = None
        self._to_load: list[Parameter] = []

    def name(self) -> str:
        return algorithm_name(self._operation)

    def displayName(self) -> str:
        return self._operation.title

    def group(self) -> str:
        return self._operation.group

    def groupId(self) -> str:
        return self._operation.group.lower().partition(":")[0]

    def tags(self) -> list[str]:
        return TAGS

    def shortDescription(self) -> str:
        return self._operation.help

    def shortHelpString(self) -> str:
        """QGIS makes a paragraph of each line."""
        everyday = (p for p in shown(self._operation) if not p.advanced)
        entries = (f"<b>{escape(p.label)}.</b> {escape(p.help, False)}" for p in everyday)
        return "\n".join([escape(self._operation.help, False), *entries])

    def createInstance(self) -> OperationAlgorithm:
        return type(self)(self._operation)

    def canExecute(self) -> tuple[bool, str]:
        problem = engine.problem()
        return not problem, problem

    def initAlgorithm(self, configuration: object = None) -> None:
        operation = self._operation
        for parameter in shown(operation):
            for definition in definitions(operation, parameter):
                self.addParameter(definition)
        for layer in operation.layers:
            self.addOutput(QgsProcessingOutputVectorLayer(layer.name.upper(), layer.label))
        for headline in operation.headlines:
            self.addOutput(QgsProcessingOutputNumber(headline.name.upper(), headline.label))

    def checkParameterValues(
        self, parameters: dict[str, Any], context: QgsProcessingContext
    ) -> tuple[bool, str]:
        """This opens the inputs, and a script may call it from a task."""
        check: Callable[..., tuple[bool, str]] = super().checkParameterValues
        return on_main_thread(context, lambda: check(parameters, context))

    def prepareAlgorithm(
        self,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> bool:
        try:
            on_main_thread(context, lambda: self._prepare(parameters, context))
        except QgsProcessingException as error:
            self._refusal = error  # raised from here, it would reach a script without its text
        return True

    def _prepare(self, parameters: dict[str, Any], context: QgsProcessingContext) -> None:
        self._python = engine.python()
        self._request = Request(self, self._operation, parameters, context)
        self._plan_loading(context)
        self._open = OpenOutputs(self._files(), context)
        self._open.inputs = self._request.layers
        self._open.check()

    def processAlgorithm(
        self,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> dict[str, Any]:
        if self._refusal:
            raise self._refusal
        operation = self._operation
        for warning in self._request.warnings:
            feedback.pushWarning(warning)
        try:
            with self._request.ready(feedback) as values:
                summary = engine.call(self._python, operation, values, feedback, self._open.release)
        finally:
            self._open.restore([layer.name for layer in self._layers])
        for path in self._files():
            if path.suffix == ".onnx" and is_temporary(path):
                feedback.pushWarning(f"QGIS deletes {path} when it closes; copy it to keep it.")
        if group := self._group:
            self._open.main.call(lambda: self._load(group, summary))
            group.hand_over(context)
        return self._finish(summary, feedback)

    def _finish(self, summary: dict[str, Any], feedback: QgsProcessingFeedback) -> dict[str, Any]:
        outputs = self._outputs(summary)
        if feedback.inherits("QgsProcessingBatchFeedback"):
            # QGIS 3.44's batch dialog raises a TypeError as it lists a page in the Results Viewer.
            for output in self.outputDefinitions():
                if isinstance(output, QgsProcessingOutputHtml):
                    outputs.pop(output.name(), None)
        return outputs

    def _files(self) -> list[Path]:
        """The files that a run may replace."""
        return list(self._request.outputs.values())

    def _plan_loading(self, context: QgsProcessingContext) -> None:
        """Take over the outputs that QGIS was asked to open: it would show one layer of each."""
        pending, project = context.layersToLoadOnCompletion(), None
        for parameter, path in self._request.outputs.items():
            for source in [source for source in pending if Path(source).absolute() == path]:
                project = pending.pop(source).project
                self._to_load.append(parameter)
        context.setLayersToLoadOnCompletion(pending)
        if not project:
            return
        output = self._request.outputs[self._to_load[0]]
        is_new = is_temporary(output)
        name = self.displayName() if is_new else output.stem
        site = site_of(output, project) or self._site(project)
        self._group = ResultGroup(project, name, site, is_new, self._files())

    def _site(self, project: QgsProject | None) -> str:
        """By the main input's name."""
        return site_of(self._request.source, project) if self._request.source else ""

    def _load(self, group: ResultGroup, summary: dict[str, Any]) -> None:
        for parameter in self._to_load:
            path = self._request.outputs[parameter]
            if parameter.kind is Kind.NEW_GEOPACKAGE:
                group.add_geopackage(path, self._layers)
            elif path.exists():
                group.add_raster(path, parameter.label)

    def _outputs(self, summary: dict[str, Any]) -> dict[str, Any]:
        operation = self._operation
        outputs: dict[str, Any] = {layer.name.upper(): None for layer in operation.layers}
        for headline in operation.headlines:
            outputs[headline.name.upper()] = summary.get(headline.name)
        for parameter, path in self._request.outputs.items():
            outputs[identifier(operation, parameter)] = str(path)
            for layer, uri in layer_uris(path, operation.layers).items():
                outputs[layer.name.upper()] = uri
        return outputs


class DemoAlgorithm(OperationAlgorithm):
    """The demo writes a folder, which QGIS would not open, and its point is to be looked at."""

    def initAlgorithm(self, configuration: object = None) -> None:
        super().initAlgorithm()
        self._layers = MAP.layers
        self.addOutput(QgsProcessingOutputHtml("REPORT", "Report"))

    def _files(self) -> list[Path]:
        return [path for folder in super()._files() for path in folder.glob("*.gpkg")]

    def _plan_loading(self, context: QgsProcessingContext) -> None:
        if context.project():
            site = self._site(context.project()) or "sample"
            self._group = ResultGroup(
                context.project(), "Fracture Mapper demo", site, True, self._files()
            )

    def _load(self, group: ResultGroup, summary: dict[str, Any]) -> None:
        group.add_geopackage(Path(summary["result"]), self._layers)
        if "image" not in self._request.values:
            group.add_raster(Path(summary["image"]), "Image")

    def _outputs(self, summary: dict[str, Any]) -> dict[str, Any]:
        return {**super()._outputs(summary), "REPORT": summary["report"]}
