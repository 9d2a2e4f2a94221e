"""Labelled sets in folders: `images/` with `masks/`, or LabelMe JSON beside its images.

They are read with OpenCV, so that training runs on a GPU machine with no GIS library.
"""

from __future__ import annotations

import base64
import json
from pathlib import Path, PureWindowsPath
from typing import Any

import cv2
import numpy as np

from fracture_mapper.core.errors import InputError
from fracture_mapper.io.marks import Shape
from fracture_mapper.io.tables import read_table

from .examples import NO, UNKNOWN, YES, Array
from .labelled import Labelled

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp")


def read_folder(folder: Path) -> list[Labelled]:
    scenes = _scenes(folder / "scenes.csv")
    if (folder / "images").is_dir() and (folder / "masks").is_dir():
        pairs = _masked_images(folder)
    else:
        pairs = {path: _labelme(path) for path in _files(folder, (".json",))}
    if not pairs:
        raise InputError(
            f"{folder} holds no labelled images; give it images/ and masks/, or LabelMe JSON files."
        )
    if not any(mask.any() for _, mask, _ in pairs.values()):
        raise InputError(f"Every label in {folder} is empty; mark the fractures above zero.")
    if missing := [path.stem for path in pairs if scenes and path.stem not in scenes]:
        raise InputError(f"{folder / 'scenes.csv'} has no row for {_some(missing)}; add them.")
    images = []
    for path, (rgb, mask, lines) in pairs.items():
        area, cover = (_beside(folder / name, path, mask.shape) for name in ("areas", "cover"))
        area = np.ones(mask.shape, bool) if area is None else area > 0
        if cover is not None:
            cover = np.where((cover > NO) & (cover != UNKNOWN), YES, cover).astype(np.uint8)
        scene = scenes.get(path.stem, path.stem)
        images.append(Labelled(path.stem, scene, rgb, mask, area, lines, cover))
    return images


def _beside(folder: Path, image: Path, shape: tuple[int, ...]) -> Array | None:
    """An image's optional mask of another kind."""
    path = folder / f"{image.stem}.png"
    return _levels(path, shape) if path.exists() else None


def _levels(path: Path, shape: tuple[int, ...]) -> Array:
    values = _decoded(path.read_bytes(), path, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH).max(axis=2)
    if values.shape != shape[:2]:
        raise InputError(
            f"{path} is {values.shape[1]} by {values.shape[0]} pixels but its image is "
            f"{shape[1]} by {shape[0]}; export them at the same size."
        )
    return np.asarray(values)


def read_photos(folder: Path, pattern: str) -> dict[str, Array]:
    return {
        path.stem: _photo(path.read_bytes(), path)
        for path in _files(folder, IMAGE_SUFFIXES, pattern)
    }


def _files(folder: Path, suffixes: tuple[str, ...], pattern: str = "[!.]*") -> list[Path]:
    return sorted(path for path in folder.glob(pattern) if path.suffix.lower() in suffixes)


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _decoded(content: bytes, path: Path, flags: int) -> Array:
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags) if content else None
    if pixels is None:
        raise InputError(f"{path} is not a readable image; save it again or remove it.")
    return pixels


def _photo(content: bytes, path: Path) -> Array:
    """Upright, as labelling tools show it."""
    pixels = _decoded(content, path, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)[..., ::-1]
    if pixels.dtype != np.uint8:
        pixels = pixels * (255 / max(float(pixels.max()), 1e-9))
    return np.ascontiguousarray(pixels, np.uint8)


def _masked_images(folder: Path) -> dict[Path, tuple[Array, Array, list[Any]]]:
    images, masks = (
        {path.stem: path for path in _files(folder / name, IMAGE_SUFFIXES)}
        for name in ("images", "masks")
    )
    if unmatched := sorted(images.keys() ^ masks.keys()):
        raise InputError(
            f"{folder} has an image without a mask, or a mask without an image, for "
            f"{_some(unmatched)}; give each pair the same name."
        )
    pairs: dict[Path, tuple[Array, Array, list[Any]]] = {}
    for name, path in images.items():
        rgb = _photo(path.read_bytes(), path)
        pairs[path] = (rgb, _mask(masks[name], rgb.shape), [])
    return pairs


def _mask(path: Path, shape: tuple[int, ...]) -> Array:
    values = _levels(path, shape)
    lossy = path.suffix.lower() in (".jpg", ".jpeg")
    mask: Array = values > (values.max() / 2 if lossy else 0)
    if mask.mean() > 0.5:  # black on white
        mask, white = values < values.max() / 2, Shape()
        white.add(~mask, np.ones_like(mask))
        if not white.is_negative:
            raise InputError(f"{path} marks most of its image; make rock 0 and fractures above 0.")
    return mask


def _labelme(path: Path) -> tuple[Array, Array, list[Any]]:
    try:
        record = json.loads(path.read_bytes())
        image = path.parent / PureWindowsPath(record["imagePath"]).as_posix()
        embedded = record.get("imageData")
        rgb = _photo(base64.b64decode(embedded) if embedded else image.read_bytes(), image)
        shapes = [
            (s.get("shape_type") or "polygon", np.asarray_chkfinite(s["points"], float))
            for s in record["shapes"]
        ]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is not a LabelMe file with its image ({error!r}); save it from LabelMe again."
        ) from error
    height, width = rgb.shape[:2]
    if (record.get("imageHeight", height), record.get("imageWidth", width)) != (height, width):
        raise InputError(f"{path} was drawn on an image of another size than {image}; relabel it.")
    mask, lines = np.zeros((height, width), np.uint8), []
    for kind, points in shapes:
        vertices = [points.round().astype(np.int32)]
        if kind == "polygon":
            cv2.fillPoly(mask, vertices, 1)
        elif kind in ("line", "linestrip"):
            cv2.polylines(mask, vertices, False, 1)
            lines.append(points + 0.5)
        else:
            raise InputError(f"{path} has a {kind}; draw fractures as lines or polygons.")
    return rgb, mask > 0, lines


def _scenes(path: Path) -> dict[str, str]:
    if not path.exists():
        return {}
    table = read_table(path, {"name", "scene"}.issubset, "the columns name and scene")
    scenes: dict[str, str] = {}
    spellings: dict[str, str] = {}  # or a stray capital would split a scene in two
    for line, name, scene in zip(table.rows, *map(table.column, ("name", "scene")), strict=True):
        if scene:  # an image with none is reported as missing
            scene = spellings.setdefault(" ".join(scene.casefold().split()), scene)
            if scenes.setdefault(_stem(name), scene) != scene:
                raise InputError(f"{path} gives {name} a second scene on line {line}; keep one.")
    return scenes


def _stem(name: str) -> str:
    return Path(name).stem if name.lower().endswith(IMAGE_SUFFIXES) else name
