"""Another program may change a result while it is open, as `analyse` in a shell does.

That numbers the features anew. QGIS holds unsaved edits by those numbers, so it would save them to
other traces. They are made again here, on the features that they were meant for.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from osgeo import gdal
from qgis.core import QgsFeature, QgsFeatureRequest, QgsField
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from ..processing.open_files import open_dataset
from .history import History
from .layers import Refusal, ResultLayers, to_hex
from .replacing import Replacing

_LOOK_MS = 1000
_DATES = "SELECT table_name, CAST(last_change AS TEXT) FROM gpkg_contents"


class Rewrites(QObject):
    noticed = pyqtSignal()
    warned = pyqtSignal(str)

    def __init__(self, layers: ResultLayers, history: History, parent: QObject) -> None:
        super().__init__(parent)
        self._layers, self._history = layers, history
        self._state, self._dates = _state(layers.path), _dates(layers.path)
        self._keys: dict[str, dict[int, Any]] = {}  # of each edited feature, by table and fid
        layers.stored.connect(self._accept)
        layers.replaced.connect(self._accept)
        QTimer(self, interval=_LOOK_MS, timeout=self.look).start()

    def look(self) -> None:
        layers = self._layers
        if "traces" not in layers.by_table or not layers.traces.source():  # QGIS is replacing it
            return
        if (state := _state(layers.path)) != self._state and (dates := _dates(layers.path)):
            before, self._state, self._dates = self._dates, state, dates
            if before and dates.get("summary") != before.get("summary"):
                self._carry_over()
            if dates != before:
                self.noticed.emit()
        self._remember()

    def _accept(self) -> None:
        """The file is as QGIS itself has left it."""
        self._state, self._dates = _state(self._layers.path), _dates(self._layers.path)
        self._keys = {}

    def _remember(self) -> None:
        for table, layer in self._layers.by_table.items():
            if buffer := layer.editBuffer():
                known = self._keys.setdefault(table, {})
                changed = (*buffer.changedGeometries(), *buffer.changedAttributeValues())
                if fids := {*buffer.deletedFeatureIds(), *changed} - known.keys():
                    request = QgsFeatureRequest().setFilterFids(list(fids))
                    known.update(_keys(layer.dataProvider().getFeatures(request)))

    def _carry_over(self) -> None:
        layers, keys, notes = self._layers, self._keys, self._history.notes
        unsaved = layers.unsaved()
        edited = [layer for layer in layers.by_table.values() if layer.isModified()]
        fields = [list(map(QgsField, layer.editBuffer().addedAttributes())) for layer in edited]
        for layer in edited:
            layer.undoStack().setIndex(0)  # a rollback may take other files' edits with it
        replacing = Replacing(layers, self.warned.emit)
        replacing.begin()
        replacing.end()
        if not edited:
            return
        for layer, added in zip(edited, fields):
            layer.startEditing()
            for field in added:
                layer.addAttribute(field)
        steps, strays = {}, 0
        for table, changes in unsaved.items():
            now = {key: fid for fid, key in _keys(layers.by_table[table].getFeatures()).items()}
            fids = {fid: now[key] for fid, key in keys.get(table, {}).items() if key in now}
            changed, deleted = changes.get("changed", {}), changes.get("deleted", ())
            homeless = [row for fid, row in changed.items() if fid not in fids and row.get("shape")]
            strays += sum(fid not in fids for fid in (*changed, *deleted))
            steps[table] = {
                "add": [*changes.get("added", {}).values(), *homeless],
                "change": {fids[fid]: row for fid, row in changed.items() if fid in fids},
                "delete": [fids[fid] for fid in deleted if fid in fids],
            }
        words = "Your unsaved edits were made again on it, as one step."
        if strays:
            words += f" {strays} were of features that it no longer has, so check the map."
        try:
            self._history.apply({"label": "Earlier edits", "layers": steps, "notes": notes})
        except Refusal as refusal:
            words = str(refusal)
        self.warned.emit(f"Another program has rewritten {layers.path.name}. {words}")


def _keys(features: Iterable[QgsFeature]) -> dict[int, Any]:
    """What an analysis leaves as it is: a shape, or a set's or a reading's own number."""
    return {feature.id(): to_hex(feature.geometry()) or feature[1] for feature in features}


def _state(path: Path) -> list[tuple[int, int]]:
    """Cheap to read, though it also changes when nothing in the file does."""
    try:
        files = [file.stat() for file in (path, Path(f"{path}-wal")) if file.exists()]
    except OSError:
        return []
    return [(file.st_mtime_ns, file.st_size) for file in files]


def _dates(path: Path) -> dict[str, str]:
    """When each table was last written. Empty while the file cannot be read."""
    dataset = open_dataset(str(path), gdal.OF_VECTOR) if path.exists() else None
    dates = {}
    with suppress(RuntimeError):  # if some plugin has switched GDAL's exceptions on
        if dataset and (rows := dataset.ExecuteSQL(_DATES)) is not None:
            dates = {row.GetField(0): row.GetField(1) for row in rows}
            dataset.ReleaseResultSet(rows)
    return dates
