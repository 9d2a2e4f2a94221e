import shutil

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from fracture_mapper.core.errors import InputError
from fracture_mapper.core.progress import Progress
from fracture_mapper.io.photos import find_photos, read_photo
from fracture_mapper.operations.photos import MOST_PHOTOS


def write(path, tags=(), gps=(), xmp="", size=(64, 48)):
    exif = Image.Exif()
    exif.update(tags)
    if gps:
        exif.get_ifd(IFD.GPSInfo).update(gps)
    pixels = np.random.default_rng(list(str(path).encode())).integers(0, 255, (*size[::-1], 3))
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(np.uint8(pixels)).save(path, exif=exif, xmp=xmp.encode())
    return path


@pytest.fixture
def folder(tmp_path):
    for name in ("a.JPG", "b é.jpeg", "c.png"):
        write(tmp_path / name)
    return tmp_path


def found(folder):
    progress = Progress()
    photos = {photo.name: photo for photo in find_photos(progress, folder)}
    return photos, " ".join(progress.warnings)


def test_stray_files_are_passed_over_and_bad_photos_are_named(folder):
    shutil.copy(folder / "a.JPG", folder / "a - Copy.JPG")
    (folder / "cut.jpg").write_bytes(write(folder / "cut.jpg").read_bytes()[:-600])
    (folder / "short.png").write_bytes((folder / "c.png").read_bytes()[:-600])
    for name in ("._a.JPG", "Thumbs.db", "a.DNG", "empty.jpg", "phone.HEIC"):
        (folder / name).touch()
    write(folder / "rejects" / "d.jpg")
    photos, warnings = found(folder)
    assert list(photos) == ["a.JPG", "b é.jpeg", "c.png"]
    for named in ("(cut.jpg, empty.jpg, short.png)", "(a - Copy.JPG)", "(phone.HEIC)"):
        assert named in warnings


def test_a_card_is_read_through_its_subfolders(tmp_path):
    names = ["100MEDIA/1.JPG", "100MEDIA/2.JPG", "101MEDIA/1.JPG"]
    for name in names:
        write(tmp_path / name)
    assert list(found(tmp_path)[0]) == names


def test_too_few_or_too_many_are_refused(tmp_path):
    (tmp_path / "phone.heic").touch()
    with pytest.raises(InputError, match=r"has 0 .*phone\.heic"):
        found(tmp_path)
    for number in range(MOST_PHOTOS + 1):
        (tmp_path / f"{number}.jpg").touch()
    with pytest.raises(InputError, match="OpenDroneMap"):
        found(tmp_path)


@pytest.mark.parametrize("name", ["d.jpg", "d.png", "d.tif"])
def test_the_top_of_a_turned_photo_is_known_in_the_pixels_that_are_read(folder, name):
    exif, stored = Image.Exif(), np.zeros((48, 64, 3), np.uint8)
    exif[Base.Orientation], stored[:, :16] = 6, 255  # the sky is on its left
    Image.fromarray(stored).save(folder / name, exif=exif)
    photo = found(folder)[0][name]
    rows, columns = np.nonzero(read_photo(photo.path)[..., 0] > 128)
    sky = np.array([columns.mean(), rows.mean()]) - (np.array(photo.size) - 1) / 2
    np.testing.assert_allclose(sky, 24 * np.array(photo.tags.top[:2]))


SOUTH_WEST = {1: "S", 2: (33.0, 30.0, 36.0), 3: "W", 4: (70.0, 15.0, 0.0), 5: b"\1", 6: 12.5}


@pytest.mark.parametrize(
    ("gps", "place"),
    [
        (SOUTH_WEST, (-70.25, -33.51, -12.5)),
        (SOUTH_WEST | {2: (0.0, 0.0, 0.0), 4: (0.0, 0.0, 0.0)}, None),
        ({tag: SOUTH_WEST[tag] for tag in (1, 2, 3, 4)}, None),
    ],
)
def test_gps(folder, gps, place):
    write(folder / "d.jpg", gps=gps)
    assert found(folder)[0]["d.jpg"].tags.place == pytest.approx(place)


@pytest.mark.parametrize(
    ("xmp", "gps", "accuracy"),
    [
        ('d:RtkStdLon="0.011" d:RtkStdLat="0.012" d:RtkStdHgt="0.03"', {}, (0.012, 0.03)),
        ("<c:GPSXYAccuracy>0.05</c:GPSXYAccuracy><c:GPSZAccuracy>0.1</", {}, (0.05, 0.1)),
        ('d:RtkStdLon="0" d:RtkStdLat="0" d:RtkStdHgt="0"', {}, None),
        ("", {GPS.GPSHPositioningError: 6.0}, (3, 6)),
    ],
)
def test_stated_accuracy(folder, xmp, gps, accuracy):
    write(folder / "d.jpg", gps=SOUTH_WEST | gps, xmp=xmp)
    assert found(folder)[0]["d.jpg"].tags.accuracy == accuracy


@pytest.mark.parametrize(
    ("pitch", "roll", "yaw", "zenith"),
    [
        (-90, 180, 10, (0, 0, -1)),
        (0, 0, 45, (0, -1, 0)),
        (0, 90, 45, (-1, 0, 0)),  # its right side is down
        (0, 0, 0, None),
    ],
)
def test_the_gimbal(folder, pitch, roll, yaw, zenith):
    angles = {"Pitch": pitch, "Roll": roll, "Yaw": yaw}
    xmp = " ".join(f'drone-dji:Gimbal{name}Degree="{own:+.2f}"' for name, own in angles.items())
    write(folder / "d.jpg", xmp=xmp)
    assert found(folder)[0]["d.jpg"].tags.zenith == pytest.approx(zenith)


def test_each_camera_and_zoom_is_a_lens(folder):
    for name, model, zoom in (("d", "A", 24), ("e", "A", 24), ("f", "A", 50), ("g", "B", 24)):
        write(folder / f"{name}.jpg", {Base.Model: model, Base.FocalLengthIn35mmFilm: zoom})
    d, e, f, g = (found(folder)[0][f"{name}.jpg"].tags for name in "defg")
    assert d.lens == e.lens
    assert len({d.lens, f.lens, g.lens}) == 3
    assert f.focal == pytest.approx(50 / 43.27, rel=1e-3)
