"""What QGIS loads: the algorithms and, where there is a window, the dock."""

from __future__ import annotations

from typing import Any

from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt

from ..processing.plugin import Plugin
from ..processing.provider import NAME
from .dock import Dock
from .faces import FalseAlarms
from .widgets import icon


class WorkbenchPlugin(Plugin):
    def __init__(self, iface: Any) -> None:
        super().__init__(iface)
        self.dock: Dock | None = None

    def initGui(self) -> None:
        super().initGui()
        self.dock = Dock(self._iface, self.map_image)
        self._iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.dock)
        self.dock.hide()  # until there is a result
        FalseAlarms(self._iface.messageBar(), self.dock)
        toggle = self.dock.toggleViewAction()
        toggle.setIcon(icon("trace"))
        toggle.setToolTip("Correct a map in the workbench")
        self._iface.addToolBarIcon(toggle)
        self._iface.addPluginToMenu(NAME, toggle)

    def unload(self) -> None:
        dock, self.dock = self.dock, None
        if dock:
            self._iface.removePluginMenu(NAME, dock.toggleViewAction())
            self._iface.removeToolBarIcon(dock.toggleViewAction())
            dock.close_down()
            self._iface.removeDockWidget(dock)
            sip.delete(dock)  # at once, since QGIS may load the plugin again before its next event
        super().unload()
