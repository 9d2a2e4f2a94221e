import numpy as np
import pytest
from osgeo import gdal
from qgis.core import QgsVectorLayer

from tests.processing.helpers import run


def test_enhance_writes_a_raster_and_its_scores(image, tmp_path):
    outputs = run("enhance", INPUT=image, GREY=True, METHOD="he", OUTPUT=tmp_path / "clear.tif")
    assert gdal.Open(outputs["OUTPUT"]).GetGeoTransform() == gdal.Open(str(image)).GetGeoTransform()
    assert 0 < outputs["SSIM"] < 1


def test_segments_load_coloured_by_their_bins(tmp_path):
    mask = gdal.GetDriverByName("GTiff").Create(str(tmp_path / "mask.tif"), 200, 40)
    mask.GetRasterBand(1).WriteArray(np.full((4, 150), 255, np.uint8), 20, 20)
    mask.Close()
    settings = {"BINS": "60", "PIXEL_SIZE": 0.01, "OUTPUT": tmp_path / "face.gpkg"}
    layer = QgsVectorLayer(run("segments", INPUT=tmp_path / "mask.tif", **settings)["SEGMENTS"])
    assert [row["length_m"] for row in layer.getFeatures()] == pytest.approx([1.5], rel=0.03)
    assert [group.label() for group in layer.renderer().categories()][1] == "60-120°"
