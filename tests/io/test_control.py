import csv
import io
from pathlib import Path

import numpy as np
import pytest
from pyproj import CRS, Transformer

from fracture_mapper.core.errors import InputError
from fracture_mapper.io.control import read_cameras, read_control_points, tagged_cameras
from fracture_mapper.io.photo_tags import PhotoTags
from fracture_mapper.io.photos import Photo

NAMES = ("A_1.JPG", "b 2.jpg", "c.3.jpg")
PHOTOS = [Photo(Path(name), name, (64, 48), name, PhotoTags()) for name in NAMES]
PLACES = np.array([[600000.5, 5000000.25, 300], [600010, 5000002, 301], [600020, 5000000, 305]])


def rows(places=PLACES, names=NAMES, form="{},{},{},{}"):
    return "\n".join(form.format(name, *place) for name, place in zip(names, places, strict=True))


def moved(crs, height=1.0):
    x, y = Transformer.from_crs(32633, crs, always_xy=True).transform(*PLACES.T[:2])
    return np.column_stack([x, y, PLACES[:, 2] / height])


def cameras(tmp_path, text, crs=None, warn=pytest.fail):
    (tmp_path / "cameras.csv").write_text(text, encoding="utf-8")
    return read_cameras(tmp_path / "cameras.csv", crs, PHOTOS, warn)


def points(tmp_path, header, places=PLACES, form="{1} {2} {3} 10 20.5 {0}"):
    marks = [rows(places, [name] * 3, form) for name in NAMES[:2]]
    (tmp_path / "gcp_list.txt").write_text("\r\n".join([header, "", "# a note", *marks]))
    return read_control_points(tmp_path / "gcp_list.txt", PHOTOS, pytest.fail)


DEGREES = rows(moved(4326))
# Metashape's reference pane, which starts with a CRS in WKT and ends with a total.
METASHAPE = (
    "# CoordinateSystem: {}\n#Label,{},Z/Altitude,Error_(m),X_error,Y_error,Z_error,X_est,Y_est,"
    "Z_est\n{}\n#Total error,,,,0.2,0.1,0.1,0.1,,,"
)
UTM_WKT = CRS(32633).to_wkt("WKT1_GDAL").replace('"7030"]],', '"7030"]],TOWGS84[0,0,0,0,0,0,0],')
MEASURED = METASHAPE.format(
    UTM_WKT, "X/Easting,Y/Northing", rows(form="{},{},{},{},0.2,0.1,0.1,0.1,1,2,3")
)
LOCAL_FEET = 'LOCAL_CS["Local Coordinates (ft)",LOCAL_DATUM["Local Datum",0],UNIT["foot",0.3048]]'


def resaved(text):
    saved = io.StringIO()
    csv.writer(saved, lineterminator="\n").writerows(csv.reader(text.splitlines()))
    return saved.getvalue()


FEET = "+proj=tmerc +lon_0=16 +datum=WGS84 +units=us-ft"


@pytest.mark.parametrize(
    ("text", "crs", "epsg"),
    [
        ("image,x,y,z\n" + rows(), None, None),
        (
            "\ufeffImage;X (m);Y (m);Z (m)\n" + rows(form="{};{};{};{}").replace("0.", "0,"),
            None,
            None,
        ),
        ("Label,Northing,Easting,Elevation\n" + rows(PLACES[:, [1, 0, 2]]), "EPSG:32633", 32633),
        ("image,x,y,z\n" + rows(names=["a_1", "D:\\site\\B 2.JPG", "c.3"]), None, None),
        ("image,x [mm],y [mm],z [mm]\n" + rows(PLACES * 1000), None, None),
        ("# EPSG:32633\n#Label,X,Y,Z,X_error\n" + rows(form="{},{},{},{},0.1"), None, 32633),
        ("name,lat,lon,alt\n" + rows(moved(4326)[:, [1, 0, 2]]), None, 32633),
        ("image,x,y,z\n" + rows(moved(3857)), "EPSG:3857", 32633),
        ("image,x,y,z\n" + rows(moved(FEET, 1200 / 3937)), FEET, 32633),
        ("image,X (Northing),Y (Easting),Z\n" + rows(PLACES[:, [1, 0, 2]]), None, None),
        ("name,lon,lat,alt\n" + DEGREES, "EPSG:32633", 32633),
        ("name,X error,x,y,z\n" + rows(form="{},0.1,{},{},{}"), None, None),
        (MEASURED, None, 32633),
        (resaved(MEASURED), None, 32633),
        (METASHAPE.format("", "X/Longitude,Y/Latitude", DEGREES), None, 32633),
        (
            METASHAPE.format(LOCAL_FEET, "X,Y", rows(PLACES / 0.3048, form="{},,,,,,,,{},{},{}")),
            None,
            None,
        ),
        (
            "# Cameras (3)\n# PhotoID, X, Y, Z, Omega\n" + rows(form="{}\t{}\t{}\t{}\t9"),
            None,
            None,
        ),
        ("imageName X Y Z Omega Phi Kappa\n" + rows(form="{} {} {} {} 1 2 3"), None, None),
        ("EPSG:4326\n" + rows(moved(4326), form="{} {} {} {} 0 0 0 0.02 0.03"), None, 32633),
        ("WGS84 UTM 33N\n" + rows(form="{}\t{}\t{}\t{}"), None, 32633),
    ],
)
def test_cameras_as_people_save_them(tmp_path, text, crs, epsg):
    control = cameras(tmp_path, text, crs)
    np.testing.assert_allclose([own.place for own in control.known], PLACES, atol=1e-4, rtol=0)
    assert [own.photo.name for own in control.known] == list(NAMES)
    assert (control.crs and control.crs.to_epsg()) == epsg


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (rows(), "no heading"),
        ("image,x,y,z\n" + DEGREES, "degrees"),
        ("# EPSG:99\nimage,x,y,z\n" + rows(), "CRS that is not known"),
        ("image,x,y,z\n" + rows(names=["A_1", "x.jpg", "y.jpg"]), "x.jpg, y.jpg"),
        ("image,x,y,z\n" + rows() + "\nA_1.JPG,1,2,3", "second place on line 5"),
        ("image,x,y,z\n" + rows().replace("301.0", "?"), "line 3"),
    ],
)
def test_bad_tables_are_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        cameras(tmp_path, text)


def test_a_row_with_no_photo_is_named(tmp_path):
    warnings = []
    cameras(tmp_path, f"image,x,y,z\n{rows()}\nlost.jpg,1,2,3", warn=warnings.append)
    assert "lost.jpg" in warnings[0]


@pytest.mark.parametrize(
    ("header", "places", "epsg"),
    [
        ("EPSG:32633", PLACES, 32633),
        ("WGS84 UTM 33N", PLACES, 32633),
        ("+proj=utm +zone=33 +datum=WGS84 +units=m +no_defs", PLACES, 32633),
        ("EPSG:4326", moved(4326), 32633),
        ("LOCAL", PLACES, None),
    ],
)
def test_control_points(tmp_path, header, places, epsg):
    control = points(tmp_path, header, places)
    np.testing.assert_allclose([own.place for own in control.known], PLACES, atol=1e-4, rtol=0)
    assert control.known[0].marks == {Path(name): (10, 20.5) for name in NAMES[:2]}
    assert (control.crs and control.crs.to_epsg()) == epsg


@pytest.mark.parametrize("gap", [",", ", ", ";", "\t"])
def test_control_points_from_a_spreadsheet(tmp_path, gap):
    form = gap.join(["{1}", "{2}", "{3}", "10", "20.5", "{0}", "bolt {3}"])
    control = points(tmp_path, f"EPSG:32633{gap * 6}\n{gap * 6}", form=form)
    np.testing.assert_array_equal([own.place for own in control.known], PLACES)
    assert control.known[1].marks == {Path(name): (10, 20.5) for name in NAMES[:2]}
    assert (control.known[1].name, control.crs.to_epsg()) == ("bolt 301.0", 32633)


@pytest.mark.parametrize("header", ["EPSG:32633", "LOCAL"])
def test_northings_first_are_refused(tmp_path, header):
    with pytest.raises(InputError, match="northings first"):
        points(tmp_path, header, PLACES[:, [1, 0, 2]])


def test_a_control_point_keeps_its_name(tmp_path):
    control = points(tmp_path, "LOCAL", form="{1}\t{2}\t{3}\t10\t20\t{0}\tbolt {3}")
    assert control.known[1].name == "bolt 301.0"


def test_a_list_without_its_crs_is_refused(tmp_path):
    with pytest.raises(InputError, match="start with a CRS"):
        points(tmp_path, "")


def test_a_photo_from_another_continent_does_not_stop_the_others():
    places = [*moved(4326), (-75.0, 0.5, 2000.0)]
    photos = [Photo(Path("a"), "a", (64, 48), "", PhotoTags(place=tuple(at))) for at in places]
    found = [own.place for own in tagged_cameras(photos).known]
    np.testing.assert_allclose(found, PLACES, atol=1e-4, rtol=0)
