"""A result's layers in the project: finding them, reading their unsaved edits, and saving them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsFeature,
    QgsFields,
    QgsFillSymbol,
    QgsGeometry,
    QgsMapLayer,
    QgsProject,
    QgsRasterLayer,
    QgsSingleSymbolRenderer,
    QgsVectorFileWriter,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QDate, QDateTime, QObject, Qt, QTime, pyqtSignal

from ..operations.analysis import ANALYSE
from ..processing.open_files import file_of, open_with_styles, table_of, tables_in
from ..processing.results import site_of
from .marks import COVER

# Those that can be edited.
TABLES = ("traces", "cover", "broken_zones", "area", "sets", "readings", "domains", "facets")
_OWN_FIELDS = (QgsFields.FieldOrigin.OriginProvider, QgsFields.FieldOrigin.OriginEdit)
_Added = dict[int, tuple[QgsFeature, dict[str, Any]]]  # by fid, with what the engine was told


class Refusal(Exception):
    """Why something cannot be done, in a sentence for the user."""


def to_hex(shape: QgsGeometry) -> str | None:
    return None if shape.isNull() else bytes(shape.asWkb()).hex()


def from_hex(text: str | None) -> QgsGeometry:
    shape = QgsGeometry()
    if text:
        shape.fromWkb(bytes.fromhex(text))
    return shape


def by_file(layers: Iterable[QgsMapLayer]) -> dict[Path, dict[str, QgsVectorLayer]]:
    """One layer for each editable table. Of copies, it is the one that is being edited."""
    vectors = (layer for layer in layers if isinstance(layer, QgsVectorLayer))
    usable = (layer for layer in vectors if layer.isValid() and not layer.readOnly())
    found: dict[Path, dict[str, QgsVectorLayer]] = {}
    for layer in sorted(usable, key=lambda layer: (not layer.isModified(), not layer.isEditable())):
        if (table := table_of(layer)) in TABLES and (path := file_of(layer)):
            found.setdefault(path.resolve(), {}).setdefault(table, layer)
    return found


def add_to_project(path: Path, table: str, group: Any, index: int = -1) -> QgsVectorLayer:
    label = next(layer.label for layer in ANALYSE.layers if layer.name == table)
    site = site_of(path, QgsProject.instance())
    layer = open_with_styles(f"{path}|layername={table}", f"{label} ({site})" if site else label)
    QgsProject.instance().addMapLayer(layer, False)
    group.insertLayer(index, layer)
    return layer


class ResultLayers(QObject):
    edited = pyqtSignal()  # by any tool, or by undo
    stored = pyqtSignal(str)  # a table of the file has changed
    replaced = pyqtSignal()  # the whole file has, and with it every fid
    closed = pyqtSignal()  # one has left editing

    def __init__(self, path: Path, parent: QObject) -> None:
        super().__init__(parent)
        self.path = path
        self.by_table: dict[str, QgsVectorLayer] = {}
        self._relays: dict[str, _Relay] = {}
        self._added: dict[str, _Added] = {}

    @property
    def traces(self) -> QgsVectorLayer:
        return self.by_table["traces"]

    @property
    def is_modified(self) -> bool:
        return any(layer.isModified() for layer in self.by_table.values())

    def bind(self, by_table: Mapping[str, QgsVectorLayer]) -> None:
        changed = [name for name in TABLES if by_table.get(name) is not self.by_table.get(name)]
        self.by_table = dict(by_table)
        for name in changed:
            if name in self._relays:
                self._relays.pop(name).end()
            if name in by_table:
                self._relays[name] = _Relay(self, name, by_table[name])
        if changed:
            self.edited.emit()

    def editable(self, table: str) -> QgsVectorLayer:
        """The table's layer, in editing. It joins the project if it is not there."""
        layer = self.by_table.get(table) or self._add(table)
        if not (layer.isEditable() or layer.startEditing()):
            raise Refusal(
                f"“{layer.name()}” cannot be edited; clear its filter if it has one, and check "
                f"that you may write to {self.path}."
            )
        if not layer.isEditable():  # a buffered group takes in no layer while it is being edited
            raise Refusal(f"“{layer.name()}” came after editing began; press Save, and try again.")
        return layer

    def unsaved(self) -> dict[str, Any]:
        """Every edit that is not yet in the file, as the engine takes them."""
        return {
            table: changes
            for table, layer in self.by_table.items()
            if layer.isEditable()
            and (changes := _changes(layer, self._added.setdefault(table, {})))
        }

    def commit(self, tables: Iterable[str] = TABLES) -> None:
        for layer in filter(None, map(self.by_table.get, tables)):
            if layer.isModified() and not layer.commitChanges(False):
                cause = " ".join(" ".join(layer.commitErrors()).split())
                raise Refusal(
                    f"“{layer.name()}” cannot be saved ({cause}); its edits are still in QGIS."
                )

    def add_image(self, image: Path) -> None:
        layer = QgsRasterLayer(str(image), image.stem)
        QgsProject.instance().addMapLayer(layer, False)
        self._node().parent().addLayer(layer)

    def show(self, table: str) -> None:
        """An edit of a layer that is switched off would seem to do nothing."""
        if node := self._node(table):
            node.setItemVisibilityCheckedParentRecursive(True)

    def toggle(self, table: str) -> None:
        if node := self._node(table):
            node.setItemVisibilityChecked(not node.itemVisibilityChecked())

    def _node(self, table: str = "traces") -> Any:
        return QgsProject.instance().layerTreeRoot().findLayer(self.by_table[table])

    def _add(self, table: str) -> QgsVectorLayer:
        is_new = table not in tables_in(self.path)
        if is_new and table != "cover":
            raise Refusal(f"{self.path.name} has no {table} yet; press Save, and try again.")
        if is_new:
            self._create_cover()
        node = self._node()
        place = node.parent().children().index(node) + 1
        layer = add_to_project(self.path, table, node.parent(), place)
        if is_new:
            layer.setRenderer(QgsSingleSymbolRenderer(QgsFillSymbol.createSimple({"color": COVER})))
            layer.setOpacity(0.4)
        self.bind({**self.by_table, table: layer})
        return layer

    def _create_cover(self) -> None:
        """A result of format 1 has none."""
        options = QgsVectorFileWriter.SaveVectorOptions()
        options.driverName, options.layerName = "GPKG", "cover"
        options.actionOnExistingFile = (
            QgsVectorFileWriter.ActionOnExistingFile.CreateOrOverwriteLayer
        )
        crs, context = self.traces.dataProvider().crs(), QgsProject.instance().transformContext()
        writer = QgsVectorFileWriter.create(
            str(self.path), QgsFields(), Qgis.WkbType.Polygon, crs, context, options
        )
        if cause := writer.errorMessage():
            raise Refusal(f"{self.path} cannot be given a cover layer ({cause}).")
        del writer  # only now is it saved
        self.stored.emit("cover")


class _Relay(QObject):
    """Passes on one layer's signals, until it is ended."""

    def __init__(self, layers: ResultLayers, table: str, layer: QgsVectorLayer) -> None:
        super().__init__(layers)
        self._layers: ResultLayers | None = layers
        self._table = table
        layer.undoStack().indexChanged.connect(self._edited)
        layer.afterCommitChanges.connect(self._stored)
        layer.dataSourceChanged.connect(self._replaced)
        layer.editingStopped.connect(self._closed)

    def end(self) -> None:
        self._layers = None
        self.deleteLater()

    def _edited(self) -> None:
        if self._layers:
            self._layers.edited.emit()

    def _stored(self) -> None:
        if self._layers:
            self._layers.stored.emit(self._table)

    def _replaced(self) -> None:
        if self._layers:
            self._layers.replaced.emit()

    def _closed(self) -> None:
        if self._layers:
            self._layers.closed.emit()


def _changes(layer: QgsVectorLayer, known: _Added) -> dict[str, Any]:
    """`known` spares reading the same new features again: the slider can add thousands."""
    buffer, fields, key = layer.editBuffer(), layer.fields(), layer.primaryKeyAttributes()
    # Joined and virtual fields are the project's, and not the file's.
    names = {
        index: field.name()
        for index, field in enumerate(fields)
        if index not in key and fields.fieldOrigin(index) in _OWN_FIELDS
    }

    def named(values: Iterable[tuple[int, Any]]) -> dict[str, Any]:
        return {names[index]: _plain(value) for index, value in values if index in names}

    added, before = {}, known.copy()
    known.clear()
    for fid, feature in buffer.addedFeatures().items():
        if fid in before and before[fid][0] == feature:
            added[fid] = before[fid][1]
        else:
            values = named(enumerate(feature.attributes())).items()
            given = {name: value for name, value in values if value is not None}
            added[fid] = {"shape": to_hex(feature.geometry()), "values": given}
        known[fid] = feature, added[fid]
    deleted = set(buffer.deletedFeatureIds())
    changed = {fid: {"shape": to_hex(shape)} for fid, shape in buffer.changedGeometries().items()}
    for fid, values in buffer.changedAttributeValues().items():
        changed.setdefault(fid, {})["values"] = named(values.items())  # type: ignore[assignment]
    changed = {fid: change for fid, change in changed.items() if fid not in deleted}
    changes = {"added": added, "changed": changed, "deleted": sorted(deleted)}
    return {kind: some for kind, some in changes.items() if some}


def _plain(value: Any) -> Any:
    """For JSON. QGIS has several ways to say NULL."""
    if isinstance(value, (QDate, QDateTime, QTime)):
        return value.toString(Qt.DateFormat.ISODate) or None
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, (int, str)) else None
