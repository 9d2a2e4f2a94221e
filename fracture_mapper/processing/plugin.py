"""What QGIS loads: the Processing provider, a toolbar button, and a hint on the first start."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsApplication, QgsProcessingProvider
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QAction, QPushButton

from .. import __version__
from ..operations import OPERATIONS
from ..operations.mapping import DEMO, MAP
from . import engine
from .algorithm import DemoAlgorithm, OperationAlgorithm
from .installer import InstallEngine
from .names import PROVIDER

NAME = "Fracture Mapper"
ICON = str(Path(__file__).with_name("icon.svg"))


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
            kind = DemoAlgorithm if operation is DEMO else OperationAlgorithm
            self.addAlgorithm(kind(operation))
        self.addAlgorithm(InstallEngine())

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return ["gpkg"]

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif", "tiff"]

    def supportsNonFileBasedOutput(self) -> bool:
        return False


class Plugin:
    def __init__(self, iface: Any) -> None:
        self._iface = iface
        self._provider = Provider()
        self._action: QAction | None = None

    def initProcessing(self) -> None:
        QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        self.initProcessing()
        self._action = QAction(QIcon(ICON), f"{MAP.title}…", self._iface.mainWindow())
        self._action.triggered.connect(
            lambda: self._open(InstallEngine.NAME if engine.problem() else MAP.name)
        )
        self._iface.addToolBarIcon(self._action)
        self._iface.addPluginToMenu(NAME, self._action)
        if problem := engine.problem():
            self._offer_installer(problem)

    def unload(self) -> None:
        if self._action:
            self._iface.removePluginMenu(NAME, self._action)
            self._iface.removeToolBarIcon(self._action)
        QgsApplication.processingRegistry().removeProvider(self._provider)

    def _offer_installer(self, problem: str) -> None:
        bar = self._iface.messageBar()
        message = bar.createMessage(NAME, problem)
        button = QPushButton(f"{engine.INSTALLER_TITLE}…", message)
        button.clicked.connect(lambda: self._open(InstallEngine.NAME))
        message.layout().addWidget(button)
        # The engine may be installed from the Toolbox instead, or by another QGIS.
        watch = QTimer(message)
        watch.timeout.connect(lambda: engine.problem() or message.dismiss())
        watch.start(2000)
        bar.pushWidget(message, Qgis.MessageLevel.Info, 0)

    def _open(self, algorithm: str) -> None:
        from qgis import processing  # a plugin itself, which may be loaded after this one

        # The dialog blocks until it is closed, by when the button that asked for it may be gone.
        QTimer.singleShot(0, lambda: processing.execAlgorithmDialog(f"{PROVIDER}:{algorithm}"))
