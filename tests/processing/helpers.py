"""Small files, and ways to run an algorithm, for the tests inside QGIS."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import processing
from osgeo import gdal, ogr, osr
from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
    QgsVectorLayer,
)

gdal.UseExceptions()
ROOT = Path(__file__).resolve().parents[2]
ENGINE = ROOT / ".venv" / "bin" / "python"
EAST, NORTH = 500_000, 5_000_000
LINES = [(1, y, 9, y) for y in (2, 4, 6)] + [(2, 1, 2, 5), (5, 5, 5, 8), (8, 5, 8, 8)]


def line(x0, y0, x1, y1):
    return f"LINESTRING ({EAST + x0} {NORTH + y0}, {EAST + x1} {NORTH + y1})"


def utm():
    crs = osr.SpatialReference()
    crs.ImportFromEPSG(32633)
    return crs


def write_lines(path):
    """A geologist's map: `area` first, as QGIS takes the first layer of a bare file."""
    corners = ", ".join(f"{EAST + x} {NORTH + y}" for x, y in ((0, 0), (10, 0), (10, 10), (0, 10)))
    dataset = ogr.GetDriverByName("GPKG").CreateDataSource(str(path))
    for name, kind, shapes in (
        ("area", ogr.wkbPolygon, [f"POLYGON (({corners}, {EAST} {NORTH}))"]),
        ("traces", ogr.wkbLineString, [line(*ends) for ends in LINES]),
    ):
        layer = dataset.CreateLayer(name, utm(), kind)
        layer.CreateField(ogr.FieldDefn("note"))
        for number, shape in enumerate(shapes):
            feature = ogr.Feature(layer.GetLayerDefn())
            feature.SetGeometry(ogr.CreateGeometryFromWkt(shape))
            feature["note"] = f"n{number}"
            layer.CreateFeature(feature)
    return path


def write_rock(path, side=320):
    """Grainy grey rock with four dark, slightly wavy cracks, at 1 cm a pixel."""
    random = np.random.default_rng(1)
    rows, columns = np.mgrid[:side, :side]
    shade = 160 + random.normal(0, 7, (side, side)) + 8 * np.sin(rows / 37 + columns / 53)
    for across in (
        rows - 0.2 * columns - 60,
        rows - 0.2 * columns - 190,
        columns - 90,
        columns - 230,
    ):
        wave = 1.5 * np.sin((rows + columns) / 17)
        shade *= 1 - 0.8 * np.exp(-(((across + wave) / 2) ** 2))
    dataset = gdal.GetDriverByName("GTiff").Create(str(path), side, side, 3)
    dataset.SetGeoTransform((EAST, 0.01, 0, NORTH, 0, -0.01))
    dataset.SetSpatialRef(utm())
    for band, tint in enumerate((1.05, 1.0, 0.9), start=1):
        dataset.GetRasterBand(band).WriteArray((shade * tint).clip(1, 254).astype(np.uint8))
    return path


def write_wall(path, count):
    """The point cloud of a face at 70/180, a metre across, with one dark joint."""
    across, up = np.random.default_rng(0).random((2, count))
    shade = 160 - 130 * (np.abs(across - 0.5) < 0.012) + np.arange(len(up)) % 9
    header = ["ply", "format ascii 1.0", f"element vertex {len(up)}"]
    header += [f"property float {axis}" for axis in "xyz"]
    header += [f"property uchar {colour}" for colour in ("red", "green", "blue")]
    points = np.transpose([across, up / np.tan(np.radians(70)), up, shade, shade, shade])
    heading = "\n".join([*header, "end_header"])
    np.savetxt(path, points, "%.4f %.4f %.4f %d %d %d", header=heading, comments="")
    return path


def rows(path, table, columns="*"):
    with closing(sqlite3.connect(path)) as database:
        database.row_factory = sqlite3.Row
        return [dict(row) for row in database.execute(f"SELECT {columns} FROM {table}")]


def open_layer(path, table):
    layer = QgsVectorLayer(f"{path}|layername={table}", table)
    QgsProject.instance().addMapLayer(layer)
    return layer


def as_text(parameters):
    return {k: str(v) if isinstance(v, Path) else v for k, v in parameters.items()}


def run(name, feedback=None, **parameters):
    algorithm = f"fracturemapper:{name}" if isinstance(name, str) else name
    return processing.run(algorithm, as_text(parameters), feedback=feedback)


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        QgsApplication.processEvents()
        time.sleep(0.01)


def end_idle_threads():
    """As Qt does half a minute after a task."""
    QgsApplication.taskManager().threadPool().waitForDone()


class Task:
    """An algorithm running in the background, as the dialog runs it."""

    def __init__(self, name, **parameters):
        registry = QgsApplication.processingRegistry()
        is_name = isinstance(name, str)
        self.algorithm = registry.algorithmById(f"fracturemapper:{name}") if is_name else name
        self.context, self.feedback = QgsProcessingContext(), QgsProcessingFeedback()
        self.context.setProject(QgsProject.instance())
        self.succeeded = self.outputs = None
        self._task = QgsProcessingAlgRunnerTask(
            self.algorithm, as_text(parameters), self.context, self.feedback
        )
        self._task.executed.connect(self._ended)
        QgsApplication.taskManager().addTask(self._task)

    def wait(self):
        wait_until(lambda: self.succeeded is not None)
        return self

    def _ended(self, succeeded, outputs):
        self.succeeded, self.outputs = succeeded, outputs
