"""The Processing provider: every operation as an algorithm, and those that only QGIS has."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from .. import __version__
from ..operations import OPERATIONS
from ..operations.mapping import DEMO
from ..operations.rectifying import RECTIFY
from ..operations.sheet import SHEET
from .algorithm import DemoAlgorithm, OperationAlgorithm
from .installer import InstallEngine
from .names import PROVIDER
from .rectify import RectifyAlgorithm
from .sheet import SheetAlgorithm

NAME = "Fracture Mapper"
ICON = str(Path(__file__).with_name("icon.svg"))
_SPECIAL = {DEMO.name: DemoAlgorithm, RECTIFY.name: RectifyAlgorithm}


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return PROVIDER

    def name(self) -> str:
        return NAME

    def versionInfo(self) -> str:
        return __version__

    def icon(self) -> QIcon:
        return QIcon(ICON)

    def svgIconPath(self) -> str:
        return ICON

    def loadAlgorithms(self) -> None:
        for operation in OPERATIONS.values():
            self.addAlgorithm(_SPECIAL.get(operation.name, OperationAlgorithm)(operation))
        self.addAlgorithm(SheetAlgorithm(SHEET))
        self.addAlgorithm(InstallEngine())

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return ["gpkg"]

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif", "tiff"]

    def supportedOutputRasterLayerFormatAndExtensions(self) -> list[tuple[str, str]]:
        """QGIS 4 calls this in place of the one above."""
        return [("GTiff", ending) for ending in self.supportedOutputRasterLayerExtensions()]

    def supportsNonFileBasedOutput(self) -> bool:
        return False
