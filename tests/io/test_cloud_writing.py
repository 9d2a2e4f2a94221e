import laspy
import numpy as np
import pyproj
import pytest

from fracture_mapper.core.progress import Progress
from fracture_mapper.io.clouds import Reference, open_cloud
from fracture_mapper.io.clouds.writing import write_cloud
from tests.files import UTM
from tests.slopes import SITE


@pytest.mark.parametrize(("name", "crs"), [("côte.laz", pyproj.CRS(UTM)), ("a.las", None)])
def test_a_cloud_comes_back_as_it_was_written(tmp_path, name, crs):
    random, path = np.random.default_rng(0), tmp_path / name
    xyz, rgb = random.normal(0, 50, (900, 3)), random.integers(0, 256, (900, 3), np.uint8)
    chunks = zip(np.split(xyz, 3), np.split(rgb, 3), strict=True)
    reference = Reference(oriented=False, viewpoint=(1.0, 2.0, 3.0))
    write_cloud(path, chunks, SITE, 0.005, crs, reference)
    cloud = open_cloud(path)
    (points,) = cloud.chunks(Progress(), "")
    assert (cloud.crs, cloud.reference) == (crs, reference)
    assert np.abs(points.xyz - SITE - xyz).max() < 0.005 / 40
    np.testing.assert_array_equal(points.rgb / 257, rgb)
    assert laspy.read(path).header.are_points_compressed == name.endswith("laz")
