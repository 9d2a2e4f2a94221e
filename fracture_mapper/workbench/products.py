"""The report, the sheet and a taught model, each made beside the result from its saved state."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
    QgsTask,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject, QUrl, pyqtSignal
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QPushButton

from ..processing.names import PROVIDER
from ..processing.open_files import layers_on, stop_editing, table_of, unsaved_with
from ..processing.provider import NAME
from .session import Session

_ENDINGS = {"report": "_report.html", "sheet": "_sheet.pdf", "train": "_model.onnx"}
# A task crashes QGIS if its context or feedback goes first, even when the plugin is unloaded.
_IN_USE: list[tuple[QgsProcessingContext, QgsProcessingFeedback]] = []


class _Words(QgsProcessingFeedback):
    """Keeps what an algorithm says at its end."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []
        self.warnings: list[str] = []
        self.errors: list[str] = []

    def pushInfo(self, info: str) -> None:
        self.lines.append(info)

    def pushWarning(self, warning: str) -> None:
        self.warnings.append(warning)

    def reportError(self, error: str, fatalError: bool = False) -> None:
        self.errors.append(error)


class Products(QObject):
    changed = pyqtSignal()

    def __init__(self, iface: Any, parent: QObject) -> None:
        super().__init__(parent)
        self._iface = iface
        self.running: dict[str, QgsProcessingAlgRunnerTask | None] = {}  # None while it saves
        self._written: dict[Path, int] = {}  # and when

    def make(self, name: str, session: Session, output: Path | None = None) -> None:
        """`name` is an algorithm's. With `analyse`, the result moves to `output`."""

        def saved(is_saved: bool) -> None:
            if not is_saved:
                self._end(name)
                self.tell("The result is not up to date, so nothing was made; press again.")
            elif name == "train":
                session.fetch(
                    "teach", lambda answer: self._run(name, session, to, answer.get("values"))
                )
            else:
                self._run(name, session, to, {"INPUT": str(path)})

        path = session.path
        to = output or self._free_name(path, _ENDINGS[name])
        self.running[name] = None
        self.changed.emit()
        session.save(saved)

    def close(self) -> None:
        for task in filter(None, self.running.values()):
            task.cancel()

    def tell(
        self,
        text: str,
        level: Any = Qgis.MessageLevel.Warning,
        buttons: dict[str, Callable[[], object]] | None = None,
        seconds: int = 0,
    ) -> None:
        bar = self._iface.messageBar()
        message = bar.createMessage(NAME, escape(text, False))
        for title, run in (buttons or {}).items():
            button = QPushButton(title, message)
            button.clicked.connect(lambda _, run=run: run())
            message.layout().addWidget(button)
        bar.pushWidget(message, level, seconds)

    def _run(
        self, name: str, session: Session, output: Path, values: dict[str, Any] | None
    ) -> None:
        def ended(succeeded: bool, outputs: dict[str, Any]) -> None:
            _IN_USE.remove((context, words))
            if sip.isdeleted(self):
                return
            self._end(name)
            if succeeded and name == "analyse":
                self._move(session.path, output, session.save_count != save_count)
            elif succeeded:
                self._announce(name, output, outputs, words)
            elif not words.isCanceled():
                self.tell(" ".join(words.errors[:1]))

        if values is None:
            self._end(name)
            return
        save_count = session.save_count
        context, words = QgsProcessingContext(), _Words()
        context.setProject(QgsProject.instance())
        _IN_USE.append((context, words))
        algorithm = QgsApplication.processingRegistry().algorithmById(f"{PROVIDER}:{name}")
        parameters = {**values, "OUTPUT": str(output)}
        flags = QgsTask.Flag.CanCancel | QgsTask.Flag.Silent  # or its message would cover ours
        task = QgsProcessingAlgRunnerTask(algorithm, parameters, context, words, flags)
        self.running[name] = task
        task.executed.connect(ended)
        QgsApplication.taskManager().addTask(task)

    def _move(self, old: Path, new: Path, was_saved_since: bool) -> None:
        layers = layers_on([old], QgsProject.instance().mapLayers().values())
        if was_saved_since or any(map(unsaved_with, layers)):
            self.tell(f"{new.name} lacks the edits that you made meanwhile; press Keep again.")
            return
        for layer in layers:
            stop_editing(layer)
            layer.setDataSource(f"{new}|layername={table_of(layer)}", layer.name(), "ogr")

    def _end(self, name: str) -> None:
        del self.running[name]
        self.changed.emit()

    def _free_name(self, result: Path, ending: str) -> Path:
        """It replaces only what these buttons have just made. An older file may have been sent."""
        stem, suffix = (result.stem + ending).rsplit(".", 1)
        numbers = itertools.chain([""], (f"_{number}" for number in itertools.count(2)))
        paths = (result.with_name(f"{stem}{number}.{suffix}") for number in numbers)
        return next(
            p for p in paths if not p.exists() or p.stat().st_mtime_ns == self._written.get(p)
        )

    def _announce(self, name: str, path: Path, outputs: dict[str, Any], words: _Words) -> None:
        if name == "train":
            verdict = " ".join([*words.lines, *words.warnings])
            self.tell(verdict, Qgis.MessageLevel.Info, {"Folder": _opener(path.parent)})
            return
        self._written[path] = path.stat().st_mtime_ns
        buttons = {"Open": _opener(path)}
        if name == "sheet":
            layouts, iface = QgsProject.instance().layoutManager(), self._iface
            buttons["Edit the layout"] = lambda: (
                (layout := layouts.layoutByName(outputs["LAYOUT"]))
                and iface.openLayoutDesigner(layout)
            )
        self.tell(f"The {name} is in {path}.", Qgis.MessageLevel.Success, buttons, 20)
        buttons["Open"]()


def _opener(path: Path) -> Callable[[], object]:
    return lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(str(path)))
