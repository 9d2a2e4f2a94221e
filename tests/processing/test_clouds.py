import struct

import pytest
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsMeshLayer,
    QgsPointCloudLayer,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProject,
)

from fracture_mapper.operations import OPERATIONS
from fracture_mapper.processing.request import Request

TRIANGLE = """ply
format ascii 1.0
element vertex 3
property double x
property double y
property double z
element face 1
property list uchar int vertex_indices
end_header
0 0 0
1 0 0
0 1 1
3 0 1 2
"""


def request(cloud, project=None, **given):
    made = QgsApplication.processingRegistry().createAlgorithmById("fracturemapper:faceortho")
    context = QgsProcessingContext()
    context.setProject(project)
    assert made.parameterDefinition("INPUT").checkValueIsAcceptable(cloud, context)
    return Request(made, OPERATIONS["face-ortho"], {"INPUT": cloud, **given}, context).values


def test_a_file_that_qgis_cannot_read_goes_to_the_engine(tmp_path):
    (path := tmp_path / "wall.pts").write_text("1\n0 0 0\n")
    assert request(str(path)) == {"cloud": str(path)}
    made = QgsApplication.processingRegistry().algorithmById("fracturemapper:faceortho")
    assert "*.e57" in made.parameterDefinition("INPUT").clone().createFileFilter()


def test_a_mesh_layer_gives_its_file_and_the_crs_that_was_set_on_it(tmp_path):
    (path := tmp_path / "wall.ply").write_text(TRIANGLE)
    project, layer = QgsProject(), QgsMeshLayer(str(path), "Wall", "mdal")
    project.addMapLayer(layer)
    assert request(layer.id(), project) == {"cloud": path}
    layer.setCrs(QgsCoordinateReferenceSystem("EPSG:32633"))
    assert "33N" in request(layer, project)["crs"]
    assert request("Wall", project, CRS="EPSG:2056")["crs"] == "EPSG:2056"


def test_a_point_cloud_layer_gives_its_file_unless_it_is_filtered(tmp_path):
    header = struct.pack("<4s20x2B68xHIIBHI20x12d", b"LASF", 1, 2, 227, 227, 0, 0, 20, 1, *[1] * 12)
    (path := tmp_path / "wall.las").write_bytes(header + bytes(20))
    options = QgsPointCloudLayer.LayerOptions()
    options.skipIndexGeneration = True
    layer = QgsPointCloudLayer(str(path), "Wall", "pdal", options)
    assert request(layer) == {"cloud": path}
    layer.subsetString = lambda: "Classification = 2"  # a real filter needs an index
    with pytest.raises(QgsProcessingException, match="has a filter"):
        request(layer)
