"""The engine's edits as steps of QGIS's own undo.

QGIS has one history for each layer, and undoes in that of the active one. So every step is entered
in the history of the traces, and one that changed another layer takes that layer along. Undo, redo,
saving and discarding then treat the work as a whole, and in the order in which it was done.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from qgis.core import QgsFeature, QgsField, QgsGeometry, QgsProject, QgsVectorLayer
from qgis.PyQt import QtGui, QtWidgets, sip

from .layers import Refusal, ResultLayers, from_hex

Edit = dict[str, Any]

_COMMANDS = "fracture_mapper/commands"
_NEWER_FIELDS = {"colour": "name", "moved_to": "set_id"}  # which older results lack, and their like
QUndoCommand: Any = getattr(QtGui, "QUndoCommand", None) or QtWidgets.QUndoCommand  # Qt 6, or 5


class History:
    def __init__(self, layers: ResultLayers, say: Callable[[str], None]) -> None:
        self._layers, self._say = layers, say
        self._steps: list[_Marker] = []
        self.taken_along: set[str] = set()  # the other changed tables, to be saved with traces

    @property
    def notes(self) -> list[Any]:
        """What the engine must remember of the steps that stand, and no layer holds."""
        self._steps = [step for step in self._steps if not sip.isdeleted(step)]
        return [note for step in self._steps if step.stands for note in step.notes]

    def take_notes(self) -> list[Any]:
        """Those of the steps that have just been saved."""
        notes = [note for step in self._steps if step.stands for note in step.notes]
        self._steps = []
        return notes

    def apply(self, edit: Edit) -> None:
        """All of it as one step, or none of it."""
        layers = {table: self._layers.editable(table) for table in ("traces", *edit["layers"])}
        traces = layers.pop("traces")
        with _step(traces, edit["label"]):
            for table, layer in layers.items():
                with _step(layer, edit["label"]):
                    _change(layer, edit["layers"][table])
                    _push(layer, marker := _Marker([]))
                _push(traces, _Follower(layer, marker, self._say))
                if not _is_in_a_group(traces):  # which saves them, and must not be asked meanwhile
                    self.taken_along.add(table)
            if "traces" in edit["layers"]:
                _change(traces, edit["layers"]["traces"])
            self._steps.append(_Marker(edit.get("notes") or []))
            _push(traces, self._steps[-1])


class _Marker(QUndoCommand):
    """Knows whether the step that it is part of stands. Qt deletes it with the history."""

    def __init__(self, notes: list[Any]) -> None:
        super().__init__()
        self.notes, self.stands = notes, True

    def undo(self) -> None:
        self.stands = False

    def redo(self) -> None:
        self.stands = True


class _Follower(QUndoCommand):
    """Undoes and redoes the latest step of another layer."""

    def __init__(self, layer: QgsVectorLayer, marker: _Marker, say: Callable[[str], None]) -> None:
        super().__init__()
        self._layer, self._marker, self._say = layer, marker, say
        self._index = layer.undoStack().index()

    def undo(self) -> None:
        if sip.isdeleted(self._marker) or not self._marker.stands:
            return  # that layer was saved, removed or undone by itself
        if self._layer.undoStack().index() == self._index:
            self._layer.undoStack().undo()
            self._layer.triggerRepaint()
        else:
            self._say(f"“{self._layer.name()}” has later edits; make it active, and undo there.")

    def redo(self) -> None:
        if not sip.isdeleted(self._marker) and self._layer.undoStack().index() == self._index - 1:
            self._layer.undoStack().redo()
            self._layer.triggerRepaint()


def _is_in_a_group(layer: QgsVectorLayer) -> bool:
    """The project's mode does not tell: a result that was kept has left its transaction group."""
    buffered = QgsProject.instance().editBufferGroup().layers()
    return layer in buffered or layer.dataProvider().transaction() is not None


def _push(layer: QgsVectorLayer, command: Any) -> None:
    """The layer keeps the command's Python half alive, which Qt's history does not."""
    alive = {kept for kept in layer.property(_COMMANDS) or () if not sip.isdeleted(kept)}
    layer.setProperty(_COMMANDS, alive | {command})
    layer.undoStack().push(command)


@contextmanager
def _step(layer: QgsVectorLayer, label: str) -> Iterator[None]:
    layer.beginEditCommand(label)
    try:
        yield
    except BaseException:
        layer.destroyEditCommand()
        raise
    layer.endEditCommand()
    layer.triggerRepaint()


def _change(layer: QgsVectorLayer, changes: dict[str, Any]) -> None:
    def values(row: dict[str, Any]) -> dict[int, Any]:
        given = row.get("values") or {}
        for name, like in _NEWER_FIELDS.items():
            if given.get(name) is not None and layer.fields().indexOf(name) < 0:
                field = layer.fields().field(like)
                layer.addAttribute(QgsField(name, field.type(), field.typeName()))
        found = ((layer.fields().indexOf(name), value) for name, value in given.items())
        key = layer.primaryKeyAttributes()
        return {index: value for index, value in found if index >= 0 and index not in key}

    def shape(row: dict[str, Any]) -> QgsGeometry:
        flat = from_hex(row.get("shape"))
        return next(iter(flat.coerceToType(layer.wkbType())), flat)  # the layer may have heights

    done = [layer.deleteFeatures(changes["delete"])] if changes["delete"] else []
    for fid, row in changes["change"].items():
        if row.get("shape"):
            done.append(layer.changeGeometry(int(fid), shape(row)))
        done += [layer.changeAttributeValue(int(fid), *value) for value in values(row).items()]
    for row in changes["add"]:
        given = values(row)
        feature = QgsFeature(layer.fields())
        feature.setGeometry(shape(row))
        for index, value in given.items():
            feature.setAttribute(index, value)
        done.append(layer.addFeature(feature))
    if not all(done):
        raise Refusal(f"QGIS would not change “{layer.name()}”, so that step was left out.")
