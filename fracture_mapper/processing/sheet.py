"""The sheet as an algorithm: the engine drafts it, and QGIS lays it out and prints it."""

from __future__ import annotations

import itertools
import shutil
import uuid
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsBilinearRasterResampler,
    QgsCategorizedSymbolRenderer,
    QgsCoordinateReferenceSystem,
    QgsLayoutExporter,
    QgsMapLayer,
    QgsPrintLayout,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputString,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtXml import QDomDocument

from ..operations.sheet import COPY_SUFFIX
from .algorithm import OperationAlgorithm
from .open_files import SHEET_PROPERTY, is_on_a_sheet, layers_on, table_of
from .page import as_text
from .sheet_layout import Draft, lay_out

# For a map that is not on the earth. With no CRS it would take the project's, perhaps degrees.
_LOCAL = 'LOCAL_CS["Local",UNIT["metre",1],AXIS["x",EAST],AXIS["y",NORTH]]'


class SheetAlgorithm(OperationAlgorithm):
    def initAlgorithm(self, configuration: object = None) -> None:
        super().initAlgorithm()
        self.addOutput(QgsProcessingOutputString("LAYOUT", "Name of the layout"))

    def _files(self) -> list[Path]:
        return [pdf.with_suffix(COPY_SUFFIX) for pdf in super()._files()]

    def _plan_loading(self, context: QgsProcessingContext) -> None:
        values, self._project = self._request.values, context.project()
        if self._project and values.get("result"):
            values["hidden"] = " ".join(_hidden_sets(Path(values["result"]), self._project))
        values.setdefault("title", self._site(self._project) or "Untitled site")

    def _finish(self, summary: dict[str, Any], feedback: QgsProcessingFeedback) -> dict[str, Any]:
        outputs = super()._finish(summary, feedback)

        def make() -> None:
            project = self._project or QgsProject()
            outputs["LAYOUT"] = _add_sheet(project, summary["draft"], Path(summary["output"]))

        feedback.setProgressText("Printing the sheet")
        self._open.main.call(make)
        if self._project:
            feedback.pushInfo(f"To edit it, open Project > Layouts > {outputs['LAYOUT']}.")
        return outputs


def _hidden_sets(result: Path, project: QgsProject) -> set[str]:
    """Those that are unticked in the legend of the result's traces."""
    layers = layers_on([result], project.mapLayers().values())
    renderers = [x.renderer() for x in layers if table_of(x) == "traces" and not is_on_a_sheet(x)]
    return {
        str(category.value())
        for renderer in renderers
        if isinstance(renderer, QgsCategorizedSymbolRenderer)
        and "set_id" in renderer.classAttribute()
        for category in renderer.categories()
        if not category.renderState() and str(category.value()).isdecimal()
    }


def _add_sheet(project: QgsProject, draft: Draft, pdf: Path) -> str:
    """Print a sheet, and leave it in the project beside any earlier one. Returns its name."""
    endings = itertools.chain([""], (f" {number}" for number in itertools.count(2)))
    names = (f"{draft['title']} sheet{ending}" for ending in endings)
    name = next(name for name in names if not project.layoutManager().layoutByName(name))
    crs = QgsCoordinateReferenceSystem.fromWkt(draft["map"]["crs"] or _LOCAL)
    layers = _layers(draft, name, None if draft["map"]["crs"] else crs)
    ids = [layer.id() for layer in project.addMapLayers(list(layers), False)]
    try:
        layout = lay_out(project, name, draft, layers, crs)
        _print(layout, pdf, draft["map"]["north"])
    except BaseException:
        project.removeMapLayers(ids)
        raise
    project.layoutManager().addLayout(layout)
    group = project.layerTreeRoot().addGroup(name)
    group.setItemVisibilityChecked(False)
    group.setExpanded(False)
    for layer in layers:
        group.addLayer(layer)
    return name


def _layers(
    draft: Draft, name: str, local: QgsCoordinateReferenceSystem | None
) -> dict[QgsMapLayer, str]:
    """The sheet's own layers, so that restyling or closing the user's does not change it."""
    layers = {}
    for entry in draft["layers"]:
        options = QgsVectorLayer.LayerOptions()
        options.skipCrsValidation = True
        uri = f"{draft['result']}|layername={entry['table']}"
        layer = QgsVectorLayer(uri, f"{entry['label']} ({name})", "ogr", options)
        layer.setReadOnly(True)
        layers[layer] = entry["label"] if entry["in_legend"] else ""
    if draft["image"]:
        layers[_image(draft["image"], f"Image ({name})")] = ""
    for layer in layers:
        if not layer.isValid():
            raise QgsProcessingException(f"QGIS cannot open {layer.source()} for the sheet.")
        layer.setCustomProperty(SHEET_PROPERTY, name)
        if local:
            layer.setCrs(local)
    _style_traces(next(iter(layers)), draft["style"])
    return layers


def _style_traces(layer: QgsVectorLayer, qml: str) -> None:
    document = QDomDocument()
    document.setContent(qml)
    layer.importNamedStyle(document, QgsMapLayer.StyleCategory.Symbology)
    for index, category in enumerate(layer.renderer().categories()):
        layer.renderer().updateCategoryLabel(index, as_text(category.label()))


def _image(path: str, name: str) -> QgsRasterLayer:
    """Paler than it is, so that the traces stand out on paper."""
    options = QgsRasterLayer.LayerOptions()
    options.skipCrsValidation = True
    layer = QgsRasterLayer(path, name, "gdal", options)
    if layer.isValid():
        # Not by opacity, which leaves seams between the tiles of a PDF.
        layer.brightnessFilter().setContrast(-11)
        layer.brightnessFilter().setBrightness(27)
        layer.resampleFilter().setZoomedInResampler(QgsBilinearRasterResampler())
        layer.resampleFilter().setZoomedOutResampler(QgsBilinearRasterResampler())
    return layer


def _print(layout: QgsPrintLayout, pdf: Path, georeferenced: bool) -> None:
    """An earlier PDF stays until the new one is whole."""
    settings = QgsLayoutExporter.PdfExportSettings()
    settings.textRenderFormat = Qgis.TextRenderFormat.AlwaysText
    settings.appendGeoreference = georeferenced
    settings.exportMetadata = False  # it names the user's account
    # Not mkdtemp: on Windows, a file renamed out of its folder would stay its owner's alone.
    draft = pdf.parent / f".partial-{uuid.uuid4().hex[:8]}" / pdf.name
    try:
        draft.parent.mkdir(parents=True)
        outcome = QgsLayoutExporter(layout).exportToPdf(str(draft), settings)
        # Qt says nothing if a full disk refuses the end.
        if outcome != QgsLayoutExporter.ExportResult.Success or not _is_whole(draft):
            raise OSError("QGIS could not print it")
        draft.replace(pdf)
    except OSError as error:
        raise QgsProcessingException(
            f"{pdf} cannot be written ({error.strerror or error}); close it in other programs, "
            "make room on the disk, or choose another name."
        ) from error
    finally:
        shutil.rmtree(draft.parent, ignore_errors=True)


def _is_whole(pdf: Path) -> bool:
    return pdf.read_bytes().rstrip().endswith(b"%%EOF")
