"""Vector inputs, as QGIS shows them: with their selection, filter, CRS and unsaved edits."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from osgeo import gdal
from qgis.core import (
    QgsCoordinateTransformContext,
    QgsFeatureRequest,
    QgsFileUtils,
    QgsProcessingException,
    QgsProcessingFeatureSource,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsVectorFileWriter,
    QgsVectorLayer,
    QgsWkbTypes,
)
from qgis.PyQt import sip

from ..operations.schema import COPY_OF
from .child import Cancelled
from .open_files import file_of, open_dataset, table_of, tables_in


def is_partial(layer: QgsVectorLayer, value: Any) -> bool:
    """Whether the input leaves out some of the layer's features."""
    return bool(layer.subsetString()) or (
        isinstance(value, QgsProcessingFeatureSourceDefinition)
        and bool(value.selectedFeaturesOnly or value.filterExpression or value.featureLimit >= 0)
    )


def is_as_stored(layer: QgsVectorLayer, table: str) -> bool:
    """Whether the engine, given the file alone, would find this layer and see what QGIS does."""
    provider = layer.dataProvider()
    return bool(
        table_of(layer) == table
        and table in tables_in(file_of(layer))
        and not layer.isModified()
        and layer.crs() == provider.crs()
        and layer.fields().count() == provider.fields().count()
    )


@dataclass
class VectorCopy:
    """Features that reach the engine through a temporary GeoPackage."""

    layer: QgsVectorLayer
    source: QgsProcessingFeatureSource  # which only points at the layer
    name: str
    table: str
    origin: str  # the layer's source, by which the engine knows the same lines again

    def write(self, folder: Path, feedback: QgsProcessingFeedback) -> Path:
        path = folder / f"{QgsFileUtils.stringToSafeFilename(self.name)}.gpkg"
        if sip.isdeleted(self.layer):
            raise QgsProcessingException(
                f"“{self.name}” was closed before it had been read; open it, and run this again."
            )
        # From here on the layer may go, since an iterator has its own hold on the data.
        fields, crs = self.source.fields(), self.source.sourceCrs()
        kind = QgsWkbTypes.linearType(self.source.wkbType())
        unchecked = QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks
        features = self.source.getFeatures(QgsFeatureRequest(), unchecked)
        # A GeoPackage's own key is no attribute, and in unsaved features it is not even a number.
        key = fields.lookupField("fid")
        if key >= 0:
            fields.remove(key)
        options = QgsVectorFileWriter.SaveVectorOptions()
        options.driverName, options.layerName = "GPKG", self.table
        origin = hashlib.sha256(self.origin.encode()).hexdigest()  # it may hold a password
        options.layerOptions = ["SPATIAL_INDEX=NO", f"DESCRIPTION={COPY_OF}{origin}"]
        writer = QgsVectorFileWriter.create(
            str(path), fields, kind, crs, QgsCoordinateTransformContext(), options
        )
        count = 0
        for feature in features:
            if feedback.isCanceled():
                raise Cancelled
            if key >= 0:
                feature.deleteAttribute(key)
            shape = feature.geometry()
            shape.convertToStraightSegment()
            feature.setGeometry(shape)
            if not writer.addFeature(feature):
                break
            count += 1
        failed = writer.hasError() != QgsVectorFileWriter.WriterError.NoError
        cause = writer.errorMessage() if failed else "not all of it was stored"
        del writer  # only now is it saved, with no word of a failure
        if failed or _stored_count(path) != count:
            raise QgsProcessingException(
                f"“{self.name}” cannot be copied for the engine ({cause}); make room in "
                f"{folder.parent}, or export it as a GeoPackage and use that."
            )
        return path


def _stored_count(path: Path) -> int | None:
    dataset = open_dataset(str(path), gdal.OF_VECTOR)
    return dataset.GetLayer(0).GetFeatureCount() if dataset and dataset.GetLayerCount() else None
