"""What QGIS loads: the Processing provider, a toolbar button, and a hint on the first start."""

from __future__ import annotations

from typing import Any

from qgis.core import Qgis, QgsApplication, QgsEllipsoidUtils
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QAction, QPushButton

from ..operations.mapping import MAP
from . import engine
from .copies import part_from_provider
from .installer import InstallEngine
from .names import PROVIDER
from .provider import ICON, NAME, Provider


class Plugin:
    def __init__(self, iface: Any) -> None:
        self._iface = iface
        self._provider = Provider()
        self._action: QAction | None = None

    def initProcessing(self) -> None:
        # QGIS reads its ellipsoids once, and loses them when the thread that first asked ends. With
        # no map window that could be a task's, which asks whenever it writes a layer.
        QgsEllipsoidUtils.ellipsoidParameters("WGS84")
        QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        self.initProcessing()
        self._action = QAction(QIcon(ICON), f"{MAP.title}…", self._iface.mainWindow())
        self._action.triggered.connect(self.map_image)
        self._iface.addToolBarIcon(self._action)
        self._iface.addPluginToMenu(NAME, self._action)
        if problem := engine.problem():
            self._offer_installer(problem)

    def unload(self) -> None:
        if self._action:
            self._iface.removePluginMenu(NAME, self._action)
            self._iface.removeToolBarIcon(self._action)
        QgsApplication.processingRegistry().removeProvider(self._provider)
        part_from_provider()

    def map_image(self) -> None:
        self._open(InstallEngine.NAME if engine.problem() else MAP.name)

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
