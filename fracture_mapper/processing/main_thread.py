"""QGIS's main thread, where layers, layouts and CRSs must be made.

A CRS that QGIS first meets on a task's thread goes blank, for every layer, when that thread ends.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from qgis.core import QgsApplication, QgsProcessingContext
from qgis.PyQt.QtCore import QObject, Qt, QThread, pyqtSignal, pyqtSlot

T = TypeVar("T")


class MainThread(QObject):
    _requested = pyqtSignal(object)

    def __init__(self) -> None:
        super().__init__()
        # With no task this is the main thread, or a script's own, whose main may never answer.
        if QgsApplication.taskManager().countActiveTasks():
            self.moveToThread(QgsApplication.instance().thread())
        self._requested.connect(self._do, Qt.ConnectionType.BlockingQueuedConnection)

    def call(self, action: Callable[[], T]) -> T:
        """Do something there, and wait for it."""
        answers: list[T] = []
        errors: list[Exception] = []

        def attempt() -> None:
            try:
                answers.append(action())
            except Exception as error:  # an exception cannot cross a signal
                errors.append(error)

        if QThread.currentThread() == self.thread():
            attempt()
        else:
            self._requested.emit(attempt)
        if errors:
            raise errors[0]
        return answers[0]

    @pyqtSlot(object)  # type: ignore[untyped-decorator]
    def _do(self, action: Callable[[], None]) -> None:
        action()


def on_main_thread(context: QgsProcessingContext, action: Callable[[], T]) -> T:
    """The context goes along, since it holds the layers that are opened."""
    main, own = MainThread(), context.thread()

    def borrowing() -> T:
        try:
            return action()
        finally:
            context.pushToThread(own)

    context.pushToThread(main.thread())
    return main.call(borrowing)
