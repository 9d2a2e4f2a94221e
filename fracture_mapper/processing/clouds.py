"""A cloud or a mesh as an input: one of the project's layers, or a file that QGIS need not read."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsMapLayer,
    QgsMeshLayer,
    QgsPointCloudLayer,
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingParameterMapLayer,
)

from .open_files import file_of


class CloudParameter(QgsProcessingParameterMapLayer):
    def __init__(self, name: str, label: str, file_filter: str = "") -> None:
        kinds = QgsProcessing.SourceType
        super().__init__(name, label, types=[kinds.TypePointCloud, kinds.TypeMesh])
        self.file_filter = file_filter

    def clone(self) -> CloudParameter:
        copy = CloudParameter(self.name(), self.description(), self.file_filter)
        copy.fromVariantMap(self.toVariantMap())
        return copy

    def createFileFilter(self) -> str:
        return self.file_filter

    def checkValueIsAcceptable(self, value: Any, context: Any = None) -> bool:
        """The engine judges a file. QGIS would refuse most formats, and index the others."""
        return bool(super().checkValueIsAcceptable(value, None))


def open_layer(value: Any, context: QgsProcessingContext) -> QgsMapLayer | None:
    """The layer that a value is, or names, if it is loaded already."""
    if isinstance(value, QgsMapLayer):
        return value
    project = context.project()
    loaded = [*context.temporaryLayerStore().mapLayers().values()]
    loaded += project.mapLayers().values() if project else []
    clouds = (layer for layer in loaded if isinstance(layer, (QgsPointCloudLayer, QgsMeshLayer)))
    return next((own for own in clouds if value in (own.id(), own.name(), own.source())), None)


def cloud_file(layer: QgsMapLayer) -> Path:
    if isinstance(layer, QgsPointCloudLayer) and layer.subsetString():
        raise QgsProcessingException(
            f"“{layer.name()}” has a filter, which would be ignored; export the filtered points, "
            "or clear it."
        )
    if not (path := file_of(layer)):
        raise QgsProcessingException(f"“{layer.name()}” is not a file; export it as LAZ or PLY.")
    return path


def assigned_crs(layer: QgsMapLayer) -> str | None:
    """One that the user has set in QGIS. The engine reads the file's own, with its heights."""
    crs = layer.crs()
    return crs.toWkt() if crs.isValid() and crs != layer.dataProvider().crs() else None
