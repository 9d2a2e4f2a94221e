import sys

import pytest
from osgeo import ogr
from qgis.core import QgsProject
from qgis.PyQt.QtCore import QEvent, QProcess
from qgis.PyQt.QtWidgets import QApplication

from tests.processing.helpers import EAST, NORTH, run, utm
from tests.processing.workbench.desk import Desk, Window

# In pixels of the `image`. One crack is in two pieces, one is missed, and one trace is false.
DRAWN = {
    "west piece": [(0, 60), (140, 88)],
    "east piece": [(170, 94), (320, 124)],
    "first upright": [(90, 0), (90, 320)],
    "second upright": [(230, 0), (230, 320)],
    "false": [(120, 280), (200, 296)],
}


@pytest.fixture(scope="session")
def flawed_once(image, tmp_path_factory, qgis):
    folder = tmp_path_factory.mktemp("flawed")
    dataset = ogr.GetDriverByName("GPKG").CreateDataSource(str(folder / "drawn.gpkg"))
    layer = dataset.CreateLayer("traces", utm(), ogr.wkbLineString)
    layer.CreateField(ogr.FieldDefn("note"))
    for note, ends in DRAWN.items():
        feature = ogr.Feature(layer.GetLayerDefn())
        points = ", ".join(f"{EAST + x / 100} {NORTH - y / 100}" for x, y in ends)
        feature.SetGeometry(ogr.CreateGeometryFromWkt(f"LINESTRING ({points})"))
        feature["note"] = note
        layer.CreateFeature(feature)
    del layer, dataset
    path = folder / "flawed.gpkg"
    run("analyse", INPUT=folder / "drawn.gpkg", IMAGE=image, SETS="160-20,80-120", OUTPUT=path)
    return path


@pytest.fixture
def flawed(flawed_once, tmp_path):
    path = tmp_path / "côte & mur.gpkg"
    path.write_bytes(flawed_once.read_bytes())
    return path


@pytest.fixture(scope="session")
def window(qgis):
    return Window()


@pytest.fixture
def empty_desk(window, unload_plugin, monkeypatch):
    desk = Desk(window)
    monkeypatch.setattr(sys, "excepthook", lambda _, error, __: desk.raised.append(error))
    window.bar.clearWidgets()
    marks = len(window.canvas.scene().items())
    unload_plugin()  # the desk loads its own, with a window
    desk.load()
    yield desk
    desk.plugin.unload()
    QgsProject.instance().clear()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    desk.wait(lambda: True)
    assert not window.findChildren(QProcess)
    assert len(window.canvas.scene().items()) == marks


@pytest.fixture
def desk(empty_desk, flawed):
    return empty_desk.open(flawed, (EAST, NORTH), 0.01)
