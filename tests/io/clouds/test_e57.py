import numpy as np
import pyproj
import pytest
from pye57 import libe57
from scipy.spatial.transform import Rotation

from fracture_mapper.core.errors import InputError
from fracture_mapper.core.progress import Progress
from fracture_mapper.io.clouds import open_cloud
from tests.files import UTM
from tests.slopes import SITE, Slope

XYZ, RGB = Slope(face=(60, 200)).cloud(600)


def write_e57(path, scans):
    """Each scan is its fields, and the nodes that describe it."""
    file = libe57.ImageFile(str(path), "w")
    file.extensionsAdd("", libe57.E57_V1_0_URI)

    def node(value):
        if not isinstance(value, dict):
            return libe57.FloatNode(file, float(value))
        structure = libe57.StructureNode(file)
        for name, part in value.items():
            structure.set(name, node(part))
        return structure

    file.root().set("coordinateMetadata", libe57.StringNode(file, pyproj.CRS(UTM).to_wkt()))
    file.root().set("data3D", data := libe57.VectorNode(file, True))
    for fields, described in scans:
        codecs = libe57.VectorNode(file, True)
        points = libe57.CompressedVectorNode(file, node(dict.fromkeys(fields, 0)), codecs)
        (scan := node(described)).set("points", points)
        data.append(scan)
        arrays = {name: np.array(values, float) for name, values in fields.items()}
        buffers = libe57.VectorSourceDestBuffer()
        for name, array in arrays.items():
            buffers.append(libe57.SourceDestBuffer(file, name, array, len(array), True, True))
        writer = points.writer(buffers)
        writer.write(len(array))
        writer.close()
    file.close()
    return path


def scan(part, seed, white, spherical):
    turn, place = Rotation.random(rng=seed), SITE + seed
    x, y, z = turn.inv().apply(XYZ[part] - place).T
    invalid = 2 * (np.arange(len(x)) < 10)
    fields = {"cartesianX": x, "cartesianY": y, "cartesianZ": z, "cartesianInvalidState": invalid}
    if spherical:
        fields = {
            "sphericalRange": np.linalg.norm([x, y, z], axis=0),
            "sphericalAzimuth": np.arctan2(y, x),
            "sphericalElevation": np.arctan2(z, np.hypot(x, y)),
            "sphericalInvalidState": invalid,
        }
    names = ("colorRed", "colorGreen", "colorBlue")
    fields |= dict(zip(names, RGB[part].T / 255 * white, strict=True))
    limits = {n + end: v for n in names for end, v in (("Minimum", 0), ("Maximum", white))}
    pose = {
        "rotation": dict(zip("xyzw", turn.as_quat(), strict=True)),
        "translation": dict(zip("xyz", place, strict=True)),
    }
    return fields, {"pose": pose, "colorLimits": limits}


@pytest.fixture
def path(tmp_path):
    scans = [scan(slice(300), 3, 255, False), scan(slice(300, 600), 7, 65535, True)]
    return write_e57(tmp_path / "a.e57", scans).rename(tmp_path / "岩 côte.e57")


def test_scans_in_their_own_axes_and_colours_become_one_cloud(path, monkeypatch):
    monkeypatch.setattr("fracture_mapper.io.clouds.e57.CHUNK", 128)
    cloud, valid = open_cloud(path), np.arange(600) % 300 >= 10
    chunks = list(cloud.chunks(Progress(), ""))
    assert (len(chunks), cloud.crs) == (6, pyproj.CRS(UTM))
    np.testing.assert_allclose(np.vstack([c.xyz for c in chunks]), XYZ[valid], 0, 1e-6)
    np.testing.assert_allclose(np.vstack([c.rgb for c in chunks]) * 255, RGB[valid], 0, 0.01)


def test_a_truncated_file_is_named_and_kept(path):
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(InputError, match="truncated or damaged"):
        open_cloud(path)
    assert path.stat().st_size == 9000
