"""The one reader of the photos that are reconstructed, and of the folder that holds them."""

from __future__ import annotations

import hashlib
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.ExifTags import Base
from rasterio.errors import RasterioError

from fracture_mapper.core.errors import InputError, listed
from fracture_mapper.core.progress import Progress
from fracture_mapper.io.jpegs import check_jpeg
from fracture_mapper.io.photo_tags import PhotoTags, photo_tags
from fracture_mapper.operations.photos import MOST_PHOTOS

FEWEST_PHOTOS = 3
OUR_NAME = "Fracture Mapper"  # the software that our orthophotos name
_ENDINGS = (".jpg", ".jpeg", ".png", ".tif", ".tiff")
_UNREAD_ENDINGS = (".heic", ".heif", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2")
_MAP_TAGS = {33550, 33922, 34264}  # a GeoTIFF's scale, tie points and matrix


@dataclass(frozen=True)
class Photo:
    path: Path
    name: str  # from the folder
    size: tuple[int, int]  # width and height, as stored
    digest: str  # of its bytes
    tags: PhotoTags


def read_photo(path: Path, size: tuple[int, int] | None = None) -> NDArray[np.uint8]:
    """Red, green and blue as stored, without the EXIF rotation; at a width and height if given."""
    # OpenCV cannot open a path with accents on Windows.
    content = np.fromfile(path, np.uint8)
    photo = cv2.imdecode(content, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
    if photo is None:
        raise InputError(f"{path} cannot be read as a photo; copy it again, or remove it.")
    if size and size != photo.shape[1::-1]:
        photo = cv2.resize(photo, size, interpolation=cv2.INTER_AREA)
    return np.asarray(photo, np.uint8)


def find_photos(progress: Progress, folder: Path) -> list[Photo]:
    """The sound photos in a folder, each once, in the order of their names."""
    paths, unread = _files(folder)
    if len(paths) > MOST_PHOTOS:
        raise InputError(
            f"{folder} holds {len(paths):,} photos, and the limit is {MOST_PHOTOS}; take one face "
            "at a time, or use OpenDroneMap and map its orthophoto, DSM or cloud."
        )
    photos: dict[str, Photo] = {}
    damaged, copies = [], []
    for path in progress.track(paths, "Reading the photos"):
        name = path.relative_to(folder).as_posix()
        try:
            photo = _photo(path, name)
        except (OSError, SyntaxError, ValueError, RasterioError, InputError):
            damaged.append(name)
            continue
        if photo:  # a copy's name is the longer one
            both = sorted({photo, photos.get(photo.digest, photo)}, key=lambda p: len(p.name))
            photos[photo.digest] = both[0]
            copies += [copy.name for copy in both[1:]]
    faults = {
        "damaged or cut short": damaged,
        "copies of others": copies,
        "not JPEG, PNG or TIFF": [path.name for path in unread],
    }
    left_out = [f"{fault} ({listed(names)})" for fault, names in faults.items() if names]
    if len(photos) < FEWEST_PHOTOS:
        rest = f", besides some that are {' or '.join(left_out)}" if left_out else ""
        raise InputError(
            f"{folder} has {len(photos)} of the {FEWEST_PHOTOS} photos that are the fewest to work "
            f"with{rest}; give a folder of overlapping JPEG, PNG or TIFF photos."
        )
    for fault in left_out:
        progress.warn(f"Photos were left out that are {fault}.")
    return sorted(photos.values(), key=lambda photo: photo.name)


def _files(folder: Path) -> tuple[list[Path], list[Path]]:
    """Those that may be photos, and those in other formats that have no readable twin.

    Subfolders count only if the folder has no photos of its own, as on a camera's card. Otherwise
    they hold rejects and results.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; give the folder that holds the photos.")
    for pattern in ("*", "**/*"):
        files = [
            path
            for path in sorted(folder.glob(pattern))
            if path.is_file() and "/." not in f"/{path.relative_to(folder).as_posix()}"
        ]
        paths = [path for path in files if path.suffix.lower() in _ENDINGS]
        if len(paths) >= FEWEST_PHOTOS:
            break
    stems = {path.stem for path in paths}
    return paths, [p for p in files if p.suffix.lower() in _UNREAD_ENDINGS and p.stem not in stems]


def _photo(path: Path, name: str) -> Photo | None:
    """None for a map, such as the orthophoto of an earlier run."""
    with warnings.catch_warnings(action="ignore"):  # of slips in the tags
        try:
            image = Image.open(path)
        except Image.DecompressionBombError:  # far larger than any camera's
            return None
        with image:
            tiff = getattr(image, "tag_v2", {})
            if _MAP_TAGS.intersection(tiff) or tiff.get(Base.Software) == OUR_NAME:
                return None
            tags, size, kind = photo_tags(image), image.size, image.format
    if kind in ("JPEG", "MPO"):
        check_jpeg(path)
    else:
        size = read_photo(path).shape[1::-1]
    if kind == "TIFF":  # its decoder turns it upright
        tags = replace(tags, orientation=1)
    return Photo(path, name, size, hashlib.sha256(path.read_bytes()).hexdigest(), tags)
