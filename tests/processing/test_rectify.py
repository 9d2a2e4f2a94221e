"""The points of `rectify`, as QGIS gives them on a portrait photo that it draws on its side."""

import numpy as np
import pytest
from osgeo import gdal
from processing.gui import ParametersPanel
from processing.gui.AlgorithmDialog import AlgorithmDialog
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsGeometry,
    QgsPointXY,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QPoint
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QToolButton

from tests.processing.helpers import run, write_rock
from tests.processing.workbench.desk import LEFT, PLAIN, Window

SHOWN = [(20, 30), (140, 20), (140, 140), (20, 130)]  # columns and rows in a photo viewer
DRAWN = [(row, column - 160) for column, row in SHOWN]
KNOWN = [(0, 2), (2, 2), (2, 0), (0, 0)]
_dialogs = []  # QGIS may still signal to one that Python would have freed


def clicked(_):
    corners = {f"CORNER_{n}": f"{x},{y} [EPSG:4326]" for n, (x, y) in enumerate(DRAWN[::-1], 1)}
    return {"WIDTH": 2, "HEIGHT": 2, **corners}


def drawn(_):
    layer = QgsVectorLayer("Point?crs=EPSG:4326&field=X:double&field=Y:double", "marks", "memory")
    for n, place in enumerate(DRAWN):
        point = QgsFeature()
        point.setGeometry(QgsGeometry.fromPointXY(QgsPointXY(*place)))
        point.setAttributes(list(KNOWN[n]))
        layer.dataProvider().addFeature(point)
    return {"POINTS": layer}


def listed(folder):
    rows = np.column_stack([SHOWN, KNOWN])
    np.savetxt(folder / "marks.csv", rows, "%d", ",", header="column,row,x,y", comments="")
    return {"POINTS": folder / "marks.csv"}


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rectify")
    rock, path = write_rock(folder / "rock.tif", 160), folder / "photo.jpg"
    gdal.Translate(str(path), str(rock), metadataOptions=["EXIF_Orientation=6"])
    path.with_suffix(".jpg.aux.xml").unlink(missing_ok=True)  # its georeferencing
    corners = " ".join(f"{column},{row}" for column, row in SHOWN)
    run("rectify", INPUT=path, CORNERS=corners, WIDTH=2, HEIGHT=2, OUTPUT=folder / "typed.tif")
    return path


@pytest.mark.parametrize("given", [clicked, drawn, listed])
def test_each_way_of_giving_the_points_makes_the_same_image(photo, tmp_path, given):
    run("rectify", INPUT=photo, OUTPUT=tmp_path / "flat.tif", **given(tmp_path))
    flat, typed = (gdal.Open(str(x)) for x in (tmp_path / "flat.tif", photo.with_name("typed.tif")))
    assert flat.GetGeoTransform() == pytest.approx(typed.GetGeoTransform())
    assert np.abs(flat.ReadAsArray().astype(int) - typed.ReadAsArray()).mean() < 0.1


@pytest.mark.parametrize(
    ("own", "shown"), [("", ""), ("", "EPSG:32633"), ("EPSG:3857", "EPSG:4326")]
)
def test_corners_are_clicked_on_the_canvas_in_any_crs(
    photo, tmp_path, project, monkeypatch, own, shown
):
    layer, window = QgsRasterLayer(str(photo), "photo"), Window()
    layer.setCrs(QgsCoordinateReferenceSystem(own))
    project.addMapLayer(layer)
    project.setCrs(QgsCoordinateReferenceSystem(shown))
    canvas, window.browserModel = window.canvas, lambda: None
    canvas.setDestinationCrs(project.crs())
    canvas.setExtent(canvas.mapSettings().layerExtentToOutputExtent(layer, layer.extent()))
    monkeypatch.setattr(ParametersPanel, "iface", window)
    algorithm = QgsApplication.processingRegistry().createAlgorithmById("fracturemapper:rectify")
    _dialogs.append((dialog := AlgorithmDialog(algorithm), window))
    dialog.setParameters({"INPUT": layer.id(), "WIDTH": 2, "HEIGHT": 2})
    for n, place in enumerate(DRAWN, 1):
        box = dialog.mainWidget().wrappers[f"CORNER_{n}"].wrappedWidget()
        box.findChildren(QToolButton)[-1].click()
        point = canvas.mapSettings().layerToMapCoordinates(layer, QgsPointXY(*place))
        at = canvas.getCoordinateTransform().transform(point)
        QTest.mouseClick(canvas.viewport(), LEFT, PLAIN, QPoint(round(at.x()), round(at.y())))
    dialog.hide()
    window.hide()
    run("rectify", **{**dialog.createProcessingParameters(), "OUTPUT": tmp_path / "flat.tif"})
    flat, typed = (gdal.Open(str(x)) for x in (tmp_path / "flat.tif", photo.with_name("typed.tif")))
    assert flat.GetGeoTransform() == pytest.approx(typed.GetGeoTransform(), abs=0.01)
    flat, typed = (
        x.ReadAsArray(buf_xsize=40, buf_ysize=40, resample_alg=gdal.GRIORA_Average)
        for x in (flat, typed)
    )
    assert np.abs(flat.astype(int) - typed).mean() < 3
