"""The files behind open layers, and how an output that is open gets replaced.

Windows cannot replace a file that QGIS has open, and QGIS would go on showing the old fields and
legend. So its layers let go for the moment of the replacement, and then show the new content.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from osgeo import gdal
from qgis.core import (
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProviderRegistry,
    QgsVectorLayer,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QSignalBlocker

from .main_thread import MainThread

SHEET_PROPERTY = "fracture_mapper/sheet"


def file_of(layer: QgsMapLayer) -> Path | None:
    path = _source_part(layer, "path")
    return Path(path).absolute() if path and Path(path).is_file() else None


def table_of(layer: QgsMapLayer) -> str:
    return _source_part(layer, "layerName")


def _source_part(layer: QgsMapLayer, name: str) -> str:
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    return str(parts.get(name) or "")


def open_dataset(source: str, kind: int) -> Any:
    """A GDAL dataset or None, whether or not some plugin has switched GDAL's exceptions on."""
    try:
        return gdal.OpenEx(source, kind | gdal.OF_VERBOSE_ERROR)
    except RuntimeError:
        return None


def tables_in(path: Path | None) -> set[str]:
    """The layers of a GeoPackage. Any other file has none."""
    if not path or path.suffix.lower() != ".gpkg":
        return set()
    # A second copy of SQLite (sqlite3) would drop QGIS's locks on the file, and QGIS's own shared
    # connections can fail while another layer of it is being edited.
    dataset = open_dataset(str(path), gdal.OF_VECTOR)
    count = dataset.GetLayerCount() if dataset else 0
    return {dataset.GetLayer(index).GetName() for index in range(count)}


def same_file(one: Path | None, other: Path) -> bool:
    return bool(one and one.exists() and other.exists() and one.samefile(other))


def layers_on(paths: Collection[Path], layers: Iterable[QgsMapLayer]) -> list[QgsMapLayer]:
    return [layer for layer in layers if any(same_file(file_of(layer), path) for path in paths)]


def has_unsaved_edits(layer: QgsMapLayer) -> bool:
    return isinstance(layer, QgsVectorLayer) and bool(layer.isModified())


def unsaved_with(layer: QgsMapLayer) -> QgsVectorLayer | None:
    """A layer whose edits would not outlast the end of this one's editing.

    It may be another: a project with buffered transaction groups edits all its layers as one.
    """
    project = layer.project() if layer.isEditable() else None
    together = [layer, *(project.editBufferGroup().layers() if project else ())]
    return next(filter(has_unsaved_edits, together), None)


def stop_editing(layer: QgsMapLayer) -> None:
    """Of a layer with nothing unsaved. In a transaction, a rollback would leave the file locked."""
    if layer.isEditable():
        layer.commitChanges()


def is_on_a_sheet(layer: QgsMapLayer) -> bool:
    """Whether it is a sheet's own copy of a layer, and not one that the user works with."""
    return bool(layer.customProperty(SHEET_PROPERTY))


def open_with_styles(uri: str, name: str) -> QgsVectorLayer:
    """A layer in its stored default style, with the others in its Styles menu."""
    options = QgsVectorLayer.LayerOptions()
    options.loadAllStoredStyles = True
    return QgsVectorLayer(uri, name, "ogr", options)


def _renew_styles(layer: QgsVectorLayer) -> None:
    """Take the file's styles again. Those that the user has made under other names stay."""
    fresh = open_with_styles(layer.source(), layer.name())
    stored, shown = fresh.styleManager(), layer.styleManager()
    for name in stored.styles():
        if name == shown.currentStyle():
            stored.style(name).writeToLayer(layer)
        else:
            shown.removeStyle(name)
            shown.addStyle(name, stored.style(name))
    shown.setCurrentStyle(stored.currentStyle())


class OpenOutputs:
    """The layers that show an algorithm's outputs. Make it on the main thread, as they are."""

    def __init__(self, paths: Collection[Path], context: QgsProcessingContext) -> None:
        self.inputs: list[QgsMapLayer] = []  # a script's layers need be in no project
        self._paths = paths
        self._stores = [s for s in (context.project(), context.temporaryLayerStore()) if s]
        self._released: list[tuple[QgsMapLayer, str, str, str]] = []
        self.main = MainThread()

    def check(self) -> None:
        for layer in self._layers():
            if unsaved := unsaved_with(layer):
                raise QgsProcessingException(
                    f"{file_of(layer)} cannot be replaced while “{unsaved.name()}” has unsaved "
                    "edits; save or discard them, or give the output another name."
                )

    def release(self) -> None:
        if any(path.is_file() for path in self._paths):
            self.main.call(self._release)

    def restore(self, restyled: Collection[str]) -> None:
        """Rasters, and the `restyled` tables, take the new style: its legend has the new sets."""

        def reopen() -> None:
            while self._released:
                layer, source, provider, table = self._released.pop()
                if not sip.isdeleted(layer):
                    is_raster = not isinstance(layer, QgsVectorLayer)
                    layer.setDataSource(source, layer.name(), provider, is_raster)
                    if table in restyled and layer.isValid() and not is_on_a_sheet(layer):
                        _renew_styles(layer)
                    layer.reload()  # for an attribute table that is open
                    layer.triggerRepaint()

        if self._released:
            self.main.call(reopen)

    def _layers(self) -> list[QgsMapLayer]:
        stored = [layer for store in self._stores for layer in store.mapLayers().values()]
        alive = {layer.id(): layer for layer in stored + self.inputs if not sip.isdeleted(layer)}
        return layers_on(self._paths, alive.values())

    def _release(self) -> None:
        self.check()
        for layer in self._layers():
            stop_editing(layer)
            self._released.append((layer, layer.source(), layer.providerType(), table_of(layer)))
            with QSignalBlocker(layer):  # an open attribute table would never recover
                layer.setDataSource("", layer.name(), layer.providerType())
