"""Exposed faces placed at will, as if they had been found; and reading a result that has some."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import shapely

from fracture_mapper import api
from fracture_mapper.analysis.facets.faces import Faces
from tests.networks import stored
from tests.slopes import Slope, apart, plane_of, pole

SETS = ((40, 185), (80, 100), (70, 350))


def scattered(random, plane, count, spread):
    """Poles with this standard deviation, in degrees on each axis, about a plane's."""
    offsets = random.normal(0, np.radians(spread), (count, 2))
    angle = np.hypot(*offsets.T)[:, None]
    return np.hstack([offsets * np.sinc(angle / np.pi), np.cos(angle)]) @ Slope(face=plane).axes


def crowd(random, count, spread):
    return scattered(random, (60, 180), count, spread)


def squares(centres, poles, sides, misfit=0.003, error=0.3):
    sides = np.broadcast_to(sides, len(poles))
    along = np.cross(poles, [0.1, 0.2, 1])
    along /= np.linalg.norm(along, axis=1, keepdims=True)
    axes = np.stack([along, np.cross(poles, along)], axis=1) * sides[:, None, None] / 2
    corners = centres[:, None] + np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) @ axes
    fits = np.full((len(poles), 2), (misfit, 2.45 * error)).T
    return Faces(shapely.polygons(corners), centres, poles, sides**2, sides * 2**0.5, *fits)


def loose_faces(random, poles):
    """About a metre apart on a rough slope, and no two on one joint."""
    places = random.random((len(poles), 3)) * [np.sqrt(len(poles)), np.sqrt(len(poles)), 0.5]
    sides = random.lognormal(np.log(0.5), 0.5, len(poles))
    return squares(places @ Slope(face=(60, 180)).axes, poles, sides)


def faces_on(random, plane, offsets, each=3, width=4.0, spread=0.0, error=0.3):
    """Some faces on each of the joints that lie so far along a plane's pole, where they meet a
    slope at 45°. Joints stray from the plane by `spread`, and faces from their joint by `error`."""
    right, up, _ = Slope(face=plane).axes
    joint = np.repeat(np.arange(len(offsets)), each)
    own = scattered(random, plane, len(offsets), spread)[joint]
    aside = np.outer(random.uniform(-width / 2, width / 2, len(joint)), right)
    aside += np.outer(random.uniform(-0.2, 0.2, len(joint)), up)
    aside -= own * (aside * own).sum(axis=1, keepdims=True)
    centres = np.outer(np.asarray(offsets)[joint], pole(*plane) + up) + aside
    poles = own + random.normal(0, np.radians(error), own.shape)
    return squares(centres, poles / np.linalg.norm(poles, axis=1, keepdims=True), 0.4, error=error)


def joint_sets(result):
    return [row for row in stored(result, "sets").rows() if row["set_id"]]


def set_near(result, plane, within):
    """The one set that lies within so many degrees of a plane."""
    rows = [row for row in joint_sets(result) if row["dip_deg"] is not None]
    (row,) = (row for row in rows if apart(plane_of(row), plane) <= within)
    return row


def execute(result, statement):
    with closing(sqlite3.connect(result)) as db, db:
        for name in ("ST_IsEmpty", "ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY"):
            db.create_function(name, 1, lambda shape: 1)  # for the spatial index's triggers
        db.execute(statement)


def page_text(result):
    page = Path(api.report(result, Path(result).with_suffix(".html"), overwrite=True)["output"])
    return " ".join(re.sub(r"<[^>]+>", " ", page.read_text("utf-8")).split())
