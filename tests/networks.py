"""Trace maps for tests: drawn or simulated, written to files, analysed and read back."""

import warnings
from pathlib import Path

import numpy as np
import pyogrio
import shapely
from pyogrio import raw
from pyproj import CRS

from fracture_mapper import api
from fracture_mapper.analysis.sets.bends import Bends
from fracture_mapper.analysis.sets.directions import mean_and_spread
from fracture_mapper.analysis.sets.rules import SetRule
from fracture_mapper.core.layers import plain
from fracture_mapper.geometry.crs import reproject
from fracture_mapper.io.vectors import read_layer
from tests.files import UTM

# On the central meridian, so that grid north is true north.
ORIGIN = np.array([500_000.0, 5_000_000.0])
LOCAL = 'LOCAL_CS["Local",UNIT["metre",1],AXIS["Easting",EAST],AXIS["Northing",NORTH]]'
SQUARE = shapely.box(0, 0, 10, 10)
# A through-going trace, one that crosses it, one that abuts it and one that stands alone.
SMALL = [
    [(-1, 5), (11, 5)],
    [(3, 2), (3, 8)],
    [(6, 5), (6, 9)],
    [(7, 1), (9, 1)],
]


def lines_of(shapes):
    """An array of shapes, from shapes or lists of vertices."""
    return np.array([shapely.LineString(s) if isinstance(s, list) else s for s in shapes], object)


def in_utm(shapes):
    return shapely.transform(lines_of(shapes), lambda points: points + ORIGIN)


def moved(shapes, crs):
    """Shapes from UTM to another CRS."""
    return reproject(shapes, CRS(UTM), CRS(crs), Path())


def write_shapes(path, shapes, crs=LOCAL, layer="traces", **fields):
    """Write or replace one layer, in the format of the path's ending, as any GIS would."""
    with warnings.catch_warnings(action="ignore"):
        raw.write(
            str(path),
            shapely.to_wkb(lines_of(shapes), flavor="iso"),
            [np.ma.getdata(np.asanyarray(values)) for values in fields.values()],
            list(fields),
            [np.ma.getmaskarray(values) for values in fields.values()],
            layer=layer,
            geometry_type="Unknown",
            crs=crs,
        )
    return path


def write_map(path, lines, area=SQUARE, crs=LOCAL, **fields):
    write_shapes(path, lines, crs, **fields)
    return write_shapes(path, [area], crs, "area")


def analysed(folder, lines, area=SQUARE, crs=LOCAL, fields=None, **options):
    """The summary of `analyse` on these lines. Its "output" is the result."""
    source = write_map(folder / "lines.gpkg", lines, area, crs, **fields or {})
    return api.analyse(source, folder / "result.gpkg", overwrite=True, **options)


def stored(result, layer="traces"):
    """A layer of a result, given as its path or as the summary of the run that wrote it."""
    return read_layer(Path(result["output"] if isinstance(result, dict) else result), layer)


def values(result, field, layer="traces"):
    return plain(stored(result, layer)[field])


def layer_names(path):
    return set(pyogrio.list_layers(path)[:, 0]) - {"layer_styles"}


def straight(middles, azimuths, lengths):
    angles = np.radians(azimuths)
    half = np.column_stack([np.sin(angles), np.cos(angles)]) * np.reshape(lengths, (-1, 1)) / 2
    return shapely.linestrings(np.stack([middles - half, middles + half], axis=1))


def simulate(rng, side, azimuth, spread, spacing, mean_length):
    """One set of lognormal length, strewn evenly in and well around a square from 0 to `side`."""
    margin = 8 * mean_length
    count = round((side + 2 * margin) ** 2 / (spacing * mean_length))
    middles = rng.uniform(-margin, side + margin, (count, 2))
    lengths = rng.lognormal(np.log(mean_length) - 0.6**2 / 2, 0.6, count)
    lines = straight(middles, rng.normal(azimuth, spread, count), lengths)
    return lines[shapely.intersects(lines, shapely.box(0, 0, side, side))]


def less_a_tenth(traces, trials):
    """The directions of a result's sets, in each trial with a tenth of its traces dropped."""
    rng = np.random.default_rng(0)
    for _ in range(trials):
        kept = traces.take(rng.permutation(len(traces))[len(traces) // 10 :])
        angles, lengths = kept["azimuth_deg"], kept["length_m"]
        bends = Bends.of(*shapely.get_parts(kept.geometry, return_index=True), len(kept))
        sets = SetRule().apply(angles, lengths, bends)
        members = (sets.ids == n for n in sets.numbers)
        yield [mean_and_spread(angles[own], lengths[own])[0] for own in members]


def mixed(rng, sets, random=0):
    """Directions and lengths of sets, each a mean, a spread and a count, and of random traces."""
    parts = [rng.normal(mean, spread, count) for mean, spread, count in sets]
    angles = np.concatenate([*parts, rng.uniform(0, 180, random)]) % 180
    return angles, rng.lognormal(0, 1, len(angles))
