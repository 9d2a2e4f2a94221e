"""The dock: the active result, with the tools that correct it and the buttons that finish it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

from qgis.core import QgsApplication, QgsProject, QgsRasterLayer
from qgis.gui import QgsDockWidget
from qgis.PyQt.QtCore import Qt, QTimer
from qgis.PyQt.QtWidgets import (
    QAction,
    QComboBox,
    QFileDialog,
    QFrame,
    QProgressBar,
    QScrollArea,
    QSizePolicy,
    QToolButton,
)

from ..operations.mapping import MAP
from ..processing.open_files import file_of, layers_on
from ..processing.provider import NAME
from ..processing.results import is_temporary, site_of
from .figures import Figures
from .layers import Refusal, from_hex
from .marks import CHECKED, Mark
from .products import Products
from .results import Results
from .sensitivity import Sensitivity
from .session import Session
from .toolbox import Toolbox
from .tools import MarkChecked
from .widgets import action, button, column, label, row

_PRODUCTS = {
    "report": ("Report", "mIconHtml", "Save, write the report beside the result, and open it"),
    "sheet": ("Sheet", "mActionNewLayout", "Save, and make a print layout and its PDF"),
    "train": ("Teach", "processingModel", "Save, and teach a model from the checked ground"),
}
_MAKING = {
    "report": "Writing the report…",
    "sheet": "Laying out the sheet…",
    "train": "Teaching, for a few minutes…",
    "analyse": "Saving…",
}
_STATUS_MS = 6000
_GEOPACKAGES = "GeoPackage (*.gpkg)"


class Dock(QgsDockWidget):
    def __init__(self, iface: Any, map_image: Callable[[], None]) -> None:
        super().__init__(NAME, iface.mainWindow())
        self.setObjectName("FractureMapperWorkbench")  # by which QGIS remembers its place
        self._iface = iface
        self.session: Session | None = None  # the active one, while the dock is open
        self._was_closed = False
        self.results, self.products = Results(iface, self), Products(iface, self)
        self.toolbox, self.figures = Toolbox(iface), Figures()
        self.sensitivity = Sensitivity(iface.mapCanvas())
        self.checked = Mark(iface.mapCanvas(), CHECKED)
        self._checked_shape: str | None = None
        self.chooser, self.status, self.problem = QComboBox(), label(wraps=False), label()
        self._progress = QProgressBar(textVisible=False, maximumHeight=4)
        self._quiet = QTimer(self, singleShot=True, interval=_STATUS_MS, timeout=self._hush)
        self._words = ""
        self._make_actions(map_image)
        self._lay_out()
        self.chooser.activated.connect(self._choose)
        self.results.activated.connect(self._use_active)
        self.results.arrived.connect(self._welcome)
        self.products.changed.connect(self._draw)
        self.toggleViewAction().toggled.connect(self._use_active)
        iface.mapCanvas().destinationCrsChanged.connect(self._draw_checked)
        self._use_active()

    def closeEvent(self, event: Any) -> None:
        self._was_closed = True
        super().closeEvent(event)

    def close_down(self) -> None:
        self.products.close()
        self.results.close()
        self.toolbox.close_tools()

    def open_result(self, path: Path) -> None:
        try:
            layer = self.results.open(path).layers.traces
            self._iface.setActiveLayer(layer)
        except Refusal as refusal:
            self.products.tell(str(refusal))
            return
        canvas = self._iface.mapCanvas()
        canvas.setExtent(canvas.mapSettings().layerExtentToOutputExtent(layer, layer.extent()))
        canvas.refresh()

    def _make_actions(self, map_image: Callable[[], None]) -> None:
        def themed(text: str, icon: str, tip: str, run: Callable[[], object]) -> QAction:
            made = action(self, text, tip, run)
            made.setIcon(QgsApplication.getThemeIcon(f"/{icon}.svg"))
            return made

        self.undo = themed("Undo", "mActionUndo", "", lambda: self._history().undo())
        self.redo = themed("Redo", "mActionRedo", "", lambda: self._history().redo())
        self.select = themed("Select", "mActionSelectRectangle", "Select traces", self._select)
        tip = "Save every layer of the result, and bring its file up to date"
        self.save = themed("Save", "mActionSaveAllEdits", tip, self._save)
        self.make = {
            name: themed(*about, partial(self._make, name)) for name, about in _PRODUCTS.items()
        }
        self._map = action(self, f"{MAP.title}…", MAP.help, map_image)
        self._open = themed("Open a result…", "mActionFileOpen", "Open a result", self._browse)
        self.keep = themed("Keep it…", "mActionFileSaveAs", "Give it a file of its own", self._keep)
        self.retry = action(self, "Try again", "", self._retry)
        self.add_image = themed("Add its image to the project", "mIconRaster", "", self._add_image)

    def _lay_out(self) -> None:
        def small(made: QAction) -> QToolButton:
            widget = button(made)
            widget.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonIconOnly)
            widget.setAutoRaise(True)
            return widget

        for widget in (self.chooser, self.status):  # a long name must not widen the dock
            widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        room = self._progress.sizePolicy()
        room.setRetainSizeWhenHidden(True)
        self._progress.setSizePolicy(room)
        self.problem.setStyleSheet("color: #7A0C1E; background: #FDE0E3; padding: 4px")
        self._trouble = column(self.problem, row(button(self.retry), None))
        passing = label("This result is temporary: QGIS deletes it when it closes.")
        self._temporary = row(passing, button(self.keep))
        self._no_image = row(button(self.add_image), None)
        notices = (self._trouble, self._temporary, self._no_image)
        scroll = QScrollArea(widgetResizable=True, frameShape=QFrame.Shape.NoFrame)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll.setWidget(column(*notices, self.toolbox, self.sensitivity, self.figures, None))
        scroll.widget().layout().setStretchFactor(self.figures, 1)
        scroll.setMinimumWidth(
            self.toolbox.minimumSizeHint().width() + scroll.verticalScrollBar().sizeHint().width()
        )
        small_ones = (self._open, self.select, self.toolbox.peek, self.undo, self.redo)
        self._work = column(
            row(self.chooser, *map(small, small_ones)),
            scroll,
            self._progress,
            self.status,
            row(button(self.save), None, *map(button, self.make.values())),
        )
        self._work.layout().itemAt(0).widget().layout().setStretch(0, 1)
        self._empty = column(
            label("Map an orthophoto or a photo of a face, and correct the result here."),
            row(button(self._map), button(self._open), None),
            None,
        )
        self.setWidget(column(self._work, self._empty))
        self.widget().layout().setContentsMargins(4, 4, 4, 4)

    def _welcome(self, session: Session) -> None:
        session.failed.connect(self.products.tell)
        if not self._was_closed:
            self.setUserVisible(True)

    def _use_active(self) -> None:
        active = self.results.active
        paths = list(self.results.sessions)
        names = [site_of(path, QgsProject.instance()) or path.stem for path in paths]
        self.chooser.clear()
        for path, name in zip(paths, names):
            self.chooser.addItem(name if names.count(name) == 1 else f"{name} ({path.parent.name})")
        self.chooser.setCurrentIndex(paths.index(active.path) if active else -1)
        session = None if self.isHidden() else active  # a minimised window goes on as it was
        if session is not self.session:
            self._listen(False)
            self.session, self._words = session, ""
            self._listen(True)
            for part in (self.toolbox, self.sensitivity, self.figures):
                part.use(session)
        self._work.setVisible(active is not None)
        self._empty.setVisible(active is None)
        self._draw()

    def _listen(self, listens: bool) -> None:
        if session := self.session:
            session.watch(listens)
            for signal, slot in (
                (session.changed, self._draw),
                (session.said, self._say),
                (session.applied, self._applied),
            ):
                (signal.connect if listens else signal.disconnect)(slot)

    def _draw(self) -> None:
        session = self.session
        shape = session.numbers.get("checked", {}).get("shape") if session else None
        if shape != self._checked_shape:
            self._checked_shape = shape
            self._draw_checked()
        if not session:
            return
        self.figures.draw()
        self.sensitivity.draw()
        history = self._history()
        self.undo.setEnabled(history.canUndo())
        self.redo.setEnabled(history.canRedo())
        self.undo.setToolTip(escape(f"Undo {history.undoText()}"))
        self.redo.setToolTip(escape(f"Redo {history.redoText()}"))
        is_read = bool(self.products.running.keys() & {"report", "sheet", "analyse"})
        self.save.setEnabled(session.needs_saving and not is_read)
        for name, made in self.make.items():
            made.setEnabled(name not in self.products.running and not is_read)
        self.keep.setEnabled(not is_read)
        self._temporary.setVisible(is_temporary(file_of(session.layers.traces) or session.path))
        self.problem.setText(session.problem)
        self._trouble.setVisible(bool(session.problem))
        layers = QgsProject.instance().mapLayers().values()
        rasters = (layer for layer in layers if isinstance(layer, QgsRasterLayer))
        image = session.facts.get("image")
        self._no_image.setVisible(bool(image and not layers_on([Path(image)], rasters)))
        self._draw_status(session)

    def _draw_status(self, session: Session) -> None:
        progress = next(iter(session.progress.values()), None)
        making = [_MAKING[name] for name in self.products.running]
        busy = "Measuring…" if session.is_busy else ""
        saved = "Unsaved edits" if session.layers.is_modified else ""
        doing = f"{progress['label']}…" if progress else ""
        self.status.setText(self._words or doing or " ".join(making) or busy or saved)
        self.status.setToolTip(escape(self.status.text()))
        self._progress.setVisible(bool(busy or making or progress))
        self._progress.setMaximum(0 if (busy or making) and not progress else 100)
        self._progress.setValue(round(100 * progress["fraction"]) if progress else 0)

    def _draw_checked(self) -> None:
        layer = self.session.layers.traces if self.session else None
        self.checked.show([from_hex(self._checked_shape)], layer, filled=False)

    def _say(self, words: str) -> None:
        self._words = words
        self._quiet.start()
        self._draw()

    def _hush(self) -> None:
        self._words = ""
        self._draw()

    def _applied(self) -> None:
        """QGIS's Undo acts on the active layer, and the history is that of the traces."""
        self._hush()
        if self.session:
            self._iface.setActiveLayer(self.session.layers.traces)

    def _history(self) -> Any:
        return self.session and self.session.layers.traces.undoStack()

    def _choose(self, index: int) -> None:
        session = list(self.results.sessions.values())[index]
        self.results.activate(session)
        self._iface.setActiveLayer(session.layers.traces)

    def _select(self) -> None:
        self._applied()
        self._iface.actionSelectRectangle().trigger()

    def _retry(self) -> None:
        if self.session:
            self.session.retry()

    def _save(self) -> None:
        if self.session:
            self.session.save()

    def _make(self, name: str) -> None:
        if self.session and name == "train" and not self._checked_shape:
            self.toolbox.take(self.toolbox.tools[MarkChecked.name])
            self._say("First drag a box over the ground that you have checked.")
        elif self.session:
            self.products.make(name, self.session)

    def _browse(self) -> None:
        folder = QgsProject.instance().homePath()
        name, _ = QFileDialog.getOpenFileName(self, "Open a result", folder, _GEOPACKAGES)
        if name:
            self.open_result(Path(name))

    def _keep(self) -> None:
        folder = Path(QgsProject.instance().homePath()) / f"{self.chooser.currentText()}.gpkg"
        name, _ = QFileDialog.getSaveFileName(self, "Keep the result", str(folder), _GEOPACKAGES)
        if name and self.session:
            self.products.make("analyse", self.session, Path(name))

    def _add_image(self) -> None:
        if self.session:
            self.session.layers.add_image(Path(self.session.facts["image"]))
            self._draw()
