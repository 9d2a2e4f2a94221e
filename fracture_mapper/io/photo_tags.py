"""What a photo's EXIF and XMP tags say of its lens, its place and which way is up."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from fracture_mapper.geometry.frame import UPRIGHT
from fracture_mapper.io.tables import as_number

Vector = tuple[float, float, float]

_FILM_DIAGONAL_MM = math.hypot(36, 24)
_MM_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}
_LENS_TAGS = (Base.Make, Base.Model, Base.BodySerialNumber, Base.LensModel, Base.FocalLength)
# Makers write a property either as an attribute or as an element.
_XMP_NUMBER = re.compile(rb"\w:(\w+)(?:\s*=\s*[\"']|>)\s*([-+]?[\d.]+(?:[eE][-+]?\d+)?)")


@dataclass(frozen=True)
class PhotoTags:
    """Directions are in the camera's axes: right and down the stored pixels, and forward."""

    lens: str = ""  # the same for photos of one camera at one zoom
    focal: float | None = None  # as a share of the photo's diagonal
    orientation: int = 1  # EXIF's
    place: Vector | None = None  # longitude, latitude and height
    accuracy: tuple[float, float] | None = None  # of the place, in plan and in height
    zenith: Vector | None = None  # from the gimbal

    @property
    def top(self) -> Vector:
        """The way up that the photo is shown."""
        right, up = UPRIGHT[self.orientation][1]
        return right, -up, 0


def photo_tags(image: Image.Image) -> PhotoTags:
    exif = image.getexif()
    tags, gps = {**exif, **exif.get_ifd(IFD.Exif)}, exif.get_ifd(IFD.GPSInfo)
    found = _XMP_NUMBER.findall(image.info.get("xmp") or b"")
    xmp = {name.decode(): as_number(value.decode()) for name, value in found}
    focal = _focal(tags, image.size)
    orientation = tags.get(Base.Orientation)
    return PhotoTags(
        repr([str(tags.get(name, "")) for name in _LENS_TAGS] + [focal]),
        focal,
        orientation if orientation in UPRIGHT else 1,
        _place(gps),
        _accuracy(gps, xmp),
        _zenith(xmp),
    )


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan


def _focal(tags: dict[int, Any], size: tuple[int, int]) -> float | None:
    if (equivalent := _number(tags.get(Base.FocalLengthIn35mmFilm))) > 0:
        is_cropped = max(size) > 1.6 * min(size)  # to 16:9, from the 4:3 that the tag is for
        diagonal = 1.25 * max(size) if is_cropped else math.hypot(*size)
        return equivalent / _FILM_DIAGONAL_MM * diagonal / math.hypot(*size)
    unit = _MM_PER_UNIT.get(tags.get(Base.FocalPlaneResolutionUnit, 2), math.nan)
    pixels = _number(tags.get(Base.FocalLength)) * _number(tags.get(Base.FocalPlaneXResolution))
    # The sensor's own pixels, which a reduced copy may still record.
    whole = math.hypot(*(_number(tags.get(n)) for n in (Base.ExifImageWidth, Base.ExifImageHeight)))
    focal = pixels / unit / (whole if whole > 0 else math.hypot(*size))
    return focal if focal > 0 else None


def _place(gps: dict[int, Any]) -> Vector | None:
    def degrees(value: int, side: int) -> float:
        parts = [_number(part) for part in np.atleast_1d(gps.get(value, math.nan))]
        sign = -1 if str(gps.get(side)).upper().startswith(("S", "W")) else 1
        return sign * sum(part / 60**n for n, part in enumerate(parts))

    longitude = degrees(GPS.GPSLongitude, GPS.GPSLongitudeRef)
    latitude = degrees(GPS.GPSLatitude, GPS.GPSLatitudeRef)
    height = _number(gps.get(GPS.GPSAltitude))
    height *= -1 if gps.get(GPS.GPSAltitudeRef) in (1, b"\x01") else 1
    # A receiver with no fix writes zeros.
    known = abs(longitude) <= 180 and abs(latitude) <= 90 and (longitude or latitude)
    return (longitude, latitude, height) if known and abs(height) > 0 else None


def _accuracy(gps: dict[int, Any], xmp: dict[str, float]) -> tuple[float, float] | None:
    """As DJI's RTK drones write it, or Pix4D's partners, or a phone."""
    phone = _number(gps.get(GPS.GPSHPositioningError))
    for plan, height in (
        (max(xmp.get("RtkStdLon", 0), xmp.get("RtkStdLat", 0)), xmp.get("RtkStdHgt", 0)),
        (xmp.get("GPSXYAccuracy", 0), xmp.get("GPSZAccuracy", 0)),
        (phone / 2, phone),  # a radius that it is fairly sure of
    ):
        if plan > 0 and height > 0:
            return plan, height
    return None


def _zenith(xmp: dict[str, float]) -> Vector | None:
    """The gimbal's pitch and roll come from gravity. Its compass is too often wrong to be used."""
    angles = [xmp.get(f"Gimbal{name}Degree", 0.0) for name in ("Pitch", "Roll", "Yaw")]
    if "GimbalPitchDegree" not in xmp or not any(angles) or math.isnan(sum(angles)):
        return None  # some small drones write zeros wherever they look
    pitch, roll = map(math.radians, angles[:2])
    return -math.cos(pitch) * math.sin(roll), -math.cos(pitch) * math.cos(roll), math.sin(pitch)
