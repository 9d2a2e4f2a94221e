"""Adding an algorithm's results to the project: one group, in order, with their stored styles."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from qgis.core import (
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingUtils,
    QgsProject,
    QgsRasterLayer,
)

from ..operations.schema import OutputLayer
from .open_files import is_on_a_sheet, layers_on, open_with_styles, table_of, tables_in

_SITE = "fracture_mapper/site"  # a layer's property, since a temporary file's name says nothing


def is_temporary(path: Path) -> bool:
    return path.is_relative_to(QgsProcessingUtils.tempFolder())


def site_of(path: Path, project: QgsProject | None) -> str:
    """The name of the site that a file is of, or nothing if it is not known."""
    if not is_temporary(path):
        return path.stem
    layers = layers_on([path], project.mapLayers().values() if project else ())
    return next(filter(None, (layer.customProperty(_SITE) for layer in layers)), "")


def layer_uris(path: Path, layers: Iterable[OutputLayer]) -> dict[OutputLayer, str]:
    """Where QGIS finds those of the declared layers that a GeoPackage really has."""
    tables = tables_in(path)
    return {layer: f"{path}|layername={layer.name}" for layer in layers if layer.name in tables}


class ResultGroup:
    """Layers to load when the algorithm ends, from the top down. Fill it on the main thread."""

    def __init__(
        self, project: QgsProject, name: str, site: str, is_new: bool, paths: list[Path]
    ) -> None:
        self._project, self._name, self._site = project, name, site
        self._layers: list[QgsMapLayer] = []
        number = 1
        while is_new and project.layerTreeRoot().findGroup(self._name):
            number += 1
            self._name = f"{name} {number}"
        self._already_open = {
            (path, table_of(layer))
            for path in paths
            for layer in layers_on([path], project.mapLayers().values())
            if not is_on_a_sheet(layer)
        }

    def add_geopackage(self, path: Path, layers: Iterable[OutputLayer]) -> None:
        for declared, uri in layer_uris(path, layers).items():
            if declared.load and (path, declared.name) not in self._already_open:
                self._add(open_with_styles(uri, declared.label))

    def add_raster(self, path: Path, label: str) -> None:
        if (path, "") not in self._already_open:
            self._add(QgsRasterLayer(str(path), label))

    def hand_over(self, context: QgsProcessingContext) -> None:
        """On the algorithm's thread. Given only a path, Processing would leave out the styles."""
        for place, layer in enumerate(self._layers):
            layer.moveToThread(context.thread())
            context.temporaryLayerStore().addMapLayer(layer)
            details = QgsProcessingContext.LayerDetails(layer.name(), self._project)
            details.forceName = True
            details.groupName = self._name
            details.layerSortKey = len(self._layers) - place
            context.addLayerToLoadOnCompletion(layer.id(), details)

    def _add(self, layer: QgsMapLayer) -> None:
        if self._site:
            layer.setName(f"{layer.name()} ({self._site})")
            layer.setCustomProperty(_SITE, self._site)
        layer.moveToThread(None)  # so that another thread can take it
        self._layers.append(layer)
