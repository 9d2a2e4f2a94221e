"""A face has its own CRS, which is nowhere on the earth. QGIS takes that for a fault."""

from __future__ import annotations

from qgis.core import QgsProject
from qgis.gui import QgsMessageBar
from qgis.PyQt.QtCore import QCoreApplication, QObject, QTimer

_NO_TRANSFORM = "QgsAppMissingGridHandler", "No transform available between %1 and %2"


class FalseAlarms(QObject):
    """Takes down "No transform available" where no layer needs one.

    QGIS raises it on seeking the longitude and latitude of a face. Beside a layer in another CRS it
    is true, and stays.
    """

    def __init__(self, bar: QgsMessageBar, parent: QObject) -> None:
        super().__init__(parent)
        self._bar = bar
        # A project takes the CRS of its first layer a moment after that has raised the alarm.
        self._soon = QTimer(self, singleShot=True, timeout=self._dismiss)
        bar.widgetAdded.connect(self._look_soon)
        QgsProject.instance().crsChanged.connect(self._look_soon)

    def _look_soon(self) -> None:
        self._soon.start()

    def _dismiss(self) -> None:
        project = QgsProject.instance()
        crs, layers = project.crs(), project.mapLayers().values()
        if not crs.isValid() or crs.ellipsoidAcronym():
            return
        if any(layer.crs().isValid() and layer.crs() != crs for layer in layers):
            return
        words = QCoreApplication.translate(*_NO_TRANSFORM).replace("%1", crs.description())
        before, _, after = words.partition("%2")
        for item in self._bar.items():
            if item.text().startswith(before) and item.text().endswith(after):
                self._bar.popWidget(item)
