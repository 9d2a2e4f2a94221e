"""The one reader of the photos that are reconstructed."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from fracture_mapper.core.errors import InputError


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
