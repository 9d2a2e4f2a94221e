import laspy
import numpy as np
import pytest
from laspy.vlrs.known import GeoKeyDirectoryVlr, GeoKeyEntryStruct

from fracture_mapper import api
from fracture_mapper.core.errors import InputError
from fracture_mapper.core.job import Job
from fracture_mapper.io.clouds import open_cloud
from tests.slopes import SITE, Slope, flat, las_points, write_las, write_ply

XYZ, COLOURS = Slope(flat, face=(60, 180)).cloud(3000, noise=0.001)
FOOT = 1200 / 3937


@pytest.mark.parametrize(
    ("keys", "map_unit", "height_unit"),
    [
        ({3072: 2227, 4096: 5703, 4099: 9001}, FOOT, 1),
        ({3072: 2227, 4096: 5703}, FOOT, 1),
        ({3072: 2227}, FOOT, FOOT),
        ({3072: 32633, 4099: 9002}, 1, 0.3048),
        ({3072: 32633, 4096: 6360}, 1, FOOT),
        ({3072: 32633, 4096: 5703, 4099: 9003}, 1, FOOT),
        ({3072: 32633, 4096: 32767, 4099: 9003}, 1, FOOT),
        ({3072: 32633, 3076: 9003, 4099: 9001}, FOOT, 1),
        ({3072: 32767, 2048: 4269, 3076: 9003, 4099: 9001}, FOOT, 1),
        ({4099: 9002}, 1, 0.3048),
    ],
)
def test_the_units_in_geokeys_give_the_true_dip(tmp_path, keys, map_unit, height_unit):
    start = (2_000_000, 600_000, 0) if keys.get(3072) == 2227 else SITE
    xyz = (XYZ - SITE + start) / (map_unit, map_unit, height_unit)
    header, record = laspy.LasHeader(point_format=2, version="1.2"), GeoKeyDirectoryVlr()
    header.offsets, header.scales = xyz[0], np.full(3, 0.001)
    record.geo_keys = [GeoKeyEntryStruct(key, 0, 1, v) for key, v in ({1024: 1} | keys).items()]
    record.geo_keys_header.number_of_keys = len(record.geo_keys)
    header.vlrs.append(record)
    with laspy.open(tmp_path / "a.las", "w", header=header) as file:
        file.write_points(las_points(header, xyz, COLOURS))
    summary = api.face_ortho(tmp_path / "a.las", tmp_path / "a.tif")
    assert summary["face_dip_deg"] == pytest.approx(60, abs=0.2)
    assert summary["width"] * summary["pixel_size_m"] == pytest.approx(4, rel=0.05)


@pytest.mark.parametrize(("name", "write"), [("a.las", write_las), ("a.ply", write_ply)])
def test_points_once_held_in_single_precision_are_refused(tmp_path, name, write):
    path = write(tmp_path / name, XYZ.astype(np.float32).astype(float), COLOURS)
    with pytest.raises(InputError, match=r"single precision, which rounds them to 0\.5"):
        list(open_cloud(path).chunks(Job(), ""))


def test_a_grid_of_round_coordinates_is_not_striped(tmp_path):
    xyz = SITE + np.indices((60, 50, 1)).reshape(3, -1).T / 2
    (points,) = open_cloud(write_las(tmp_path / "a.las", xyz, COLOURS)).chunks(Job(), "")
    assert len(points.xyz) == 3000


def test_a_scan_in_rows_is_not_striped_whatever_their_length(tmp_path):
    """Its first column alone is at a round easting, and a regular sample may meet no other."""
    up, along = np.indices((500, 50)).reshape(2, -1) * 0.0317
    xyz = SITE + np.column_stack([along, up * 0.34, up * 0.94])
    xyz[25::50, 0] = SITE[0] + 0.75
    (points,) = open_cloud(
        write_las(tmp_path / "a.las", xyz, np.zeros((25_000, 3), np.uint8))
    ).chunks(Job(), "")
    assert len(points.xyz) == 25_000
