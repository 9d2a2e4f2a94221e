"""What test_desktop.py has the QGIS desktop run. It writes its faults to a file, and quits."""

import os
import sys
import traceback
from pathlib import Path

from qgis import utils
from qgis.core import QgsCoordinateReferenceSystem, QgsProject, QgsSettings, QgsVectorLayer
from qgis.PyQt.QtCore import Qt, QTimer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QAction, QDockWidget, QShortcut

RESULT = Path(os.environ["RESULT"])
CONTROL = Qt.KeyboardModifier.ControlModifier


def keys_in(window):
    keys = [key for action in window.findChildren(QAction) for key in action.shortcuts()]
    return [key.toString() for key in keys + [s.key() for s in window.findChildren(QShortcut)]]


def start(window):
    before = keys_in(window)
    utils.updateAvailablePlugins()
    assert utils.loadPlugin("fracture_mapper")
    assert utils.startPlugin("fracture_mapper")
    assert sorted(set(keys_in(window)) - set(before)) == list("01234567LNY")
    return utils.plugins["fracture_mapper"].dock


def open_a_face(desk):
    def alarms():
        return [text for text in desk.messages() if "No transform" in text]

    raised, project = [], QgsProject.instance()
    utils.iface.messageBar().widgetAdded.connect(lambda _: raised.extend(alarms()))
    face = QgsVectorLayer("LineString", "face", "memory")
    face.setCrs(QgsCoordinateReferenceSystem('LOCAL_CS["Rock face",UNIT["metre",1]]'))
    project.addMapLayer(face)
    desk.wait(lambda: raised and not alarms())
    project.addMapLayer(QgsVectorLayer("Point?crs=EPSG:3067", "on the earth", "memory"))
    desk.canvas.mapSettings().layerTransform(project.mapLayersByName("on the earth")[0])
    desk.wait(alarms)
    QTest.qWait(10)
    assert alarms()
    utils.iface.newProject()
    QTest.qWait(10)


def correct():
    window = utils.iface.mainWindow()
    start(window)
    assert utils.unloadPlugin("fracture_mapper")
    assert not window.findChild(QDockWidget, "FractureMapperWorkbench")
    dock = start(window)
    assert not dock.isVisible()

    sys.path.append(os.environ["TESTS"])
    from tests.processing.helpers import EAST, NORTH
    from tests.processing.workbench.desk import SHIFT, Desk

    window.resize(1500, 900)
    open_a_face(Desk(utils.iface, dock))
    desk = Desk(utils.iface, dock).open(RESULT, (EAST, NORTH), 0.01)
    whole = desk.summary("area_m2")
    desk.key("4")
    desk.click((160, 288))
    desk.key("5")
    desk.drag((150, 150), (180, 150))
    assert desk.summary("area_m2") < whole
    desk.key("z", CONTROL)
    assert (desk.summary("area_m2"), desk.summary("trace_count")) == (whole, 4)
    desk.key("z", CONTROL)
    assert desk.summary("trace_count") == 5
    desk.key("z", CONTROL | SHIFT)
    desk.key("z", CONTROL | SHIFT)
    assert desk.summary("area_m2") < whole
    utils.iface.actionSaveActiveLayerEdits().trigger()
    assert desk.summary("trace_count") == 4
    assert not desk.session.needs_saving


def main():
    faults = []
    sys.excepthook = lambda *error: faults.extend(traceback.format_exception(*error))
    try:
        correct()
    except Exception:
        faults.append(traceback.format_exc())
    RESULT.with_name("faults.txt").write_text("".join(faults))
    if faults:
        os._exit(1)
    QgsProject.instance().setDirty(False)
    QgsSettings().setValue("app/askToSaveMemoryLayers", False)  # as it takes those in /tmp to be
    utils.iface.actionExit().trigger()


QTimer.singleShot(0, main)
