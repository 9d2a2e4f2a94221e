"""`rectify`, with a rectangle's corners that are picked on the map canvas."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsGeometry,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingParameterPoint,
    QgsVectorLayer,
)

from .algorithm import OperationAlgorithm
from .parameters import is_blank

_CORNERS = {f"CORNER_{n}": f"Corner {n} of the rectangle" for n in (1, 2, 3, 4)}
_HOW = "Press … beside each corner and click it on the photo, in any order."


class RectifyAlgorithm(OperationAlgorithm):
    def shortHelpString(self) -> str:
        return f"{super().shortHelpString()}\n<b>Corners.</b> {_HOW}"

    def initAlgorithm(self, configuration: object = None) -> None:
        super().initAlgorithm()
        for name, label in _CORNERS.items():
            corner = QgsProcessingParameterPoint(name, label, optional=True)
            corner.setHelp(_HOW)
            self.addParameter(corner)

    def _prepare(self, parameters: dict[str, Any], context: QgsProcessingContext) -> None:
        picked = [name for name in _CORNERS if not is_blank(parameters.get(name), context)]
        if picked and not is_blank(parameters.get("POINTS"), context):
            raise QgsProcessingException("Give the corners or the points, not both.")
        if picked:
            layer = QgsVectorLayer("Point", "corners", "memory")
            # A click is in the project's CRS, which the photo need not share.
            photo = self.parameterAsRasterLayer(parameters, "INPUT", context)
            crs = photo.crs() if photo else QgsCoordinateReferenceSystem()
            for name in picked:
                corner = QgsFeature()
                place = self.parameterAsPoint(parameters, name, context, crs)
                corner.setGeometry(QgsGeometry.fromPointXY(place))
                layer.dataProvider().addFeature(corner)
            parameters = {**parameters, "POINTS": layer}
        super()._prepare(parameters, context)
