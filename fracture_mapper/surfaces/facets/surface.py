"""The surface is the cells with their neighbours, and the plane of each neighbourhood."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from fracture_mapper.core.arrays import Floats, Indices
from fracture_mapper.core.progress import Progress
from fracture_mapper.core.threads import in_threads
from fracture_mapper.surfaces.facets.cells import PointCells, pooled
from fracture_mapper.surfaces.facets.planes import PAIRS, flattest

NEIGHBOURS = 13  # with the cell itself; on a grid, all within two steps
_BATCH = 20_000
_TRIAL_CELLS = 3000
# Cells are made larger until the flattest tenth of the neighbourhoods are this thin for their
# breadth. Their normals are then good to about 2°. The real scans are so as they come.
_THIN = 0.14
_FLATTEST = 0.1
_COARSER = 2.25  # times fewer cells
# Noise thins at least as the square root of the number of cells. Rough rock and rubble thin more
# slowly than this power, and larger cells would only blur them into false planes.
_WORTH = 0.3
_FEWEST_COARSE = 2000
_FINEST_ROUGHNESS = 0.01  # of the spacing; an exact surface is taken to have this much


@dataclass(frozen=True)
class CellSurface:
    cells: PointCells
    tree: KDTree
    neighbours: Indices  # (n, NEIGHBOURS), nearest first
    spacing: Floats  # of the cells around each; in plan, on a DSM
    scatter: Floats
    normals: Floats
    roughness: Floats  # the root mean square distance of the neighbours from their plane
    thickness: Floats  # the roughness for the breadth: 0 on a plane, and near 1 in a bush

    def __len__(self) -> int:
        return len(self.cells)


def surface_of(progress: Progress, cells: PointCells) -> CellSurface:
    """At the finest scale at which the noise lets planes be seen."""
    with progress.part(0, 0.2):
        cells, tree = _clear_of_noise(progress, cells)
    starts = range(0, len(cells), _BATCH)
    with progress.part(0.2, 1):
        calls = (
            (cells, tree, slice(start, start + _BATCH))
            for start in progress.track(starts, "Measuring the surface")
        )
        parts = zip(*in_threads(_neighbourhoods, calls), strict=True)
        neighbours, spacing, scatter, normals, roughness, thickness = map(np.concatenate, parts)
    return CellSurface(cells, tree, neighbours, spacing, scatter.T, normals, roughness, thickness)


def _clear_of_noise(progress: Progress, cells: PointCells) -> tuple[PointCells, KDTree]:
    tried = []
    while True:
        tree = KDTree(cells.places, balanced_tree=False, compact_nodes=False)
        some = slice(None, None, len(cells) // _TRIAL_CELLS + 1)
        thickness = np.quantile(_neighbourhoods(cells, tree, some)[-1], _FLATTEST)
        tried.append((thickness / len(cells) ** _WORTH, cells, tree))
        if thickness <= _THIN or len(cells) < _COARSER * _FEWEST_COARSE:
            return min(tried, key=lambda trial: trial[0])[1:]
        with progress.part(1, 1):
            cells = pooled(progress, cells, len(cells) / _COARSER)


def _neighbourhoods(
    cells: PointCells, tree: KDTree, some: slice
) -> tuple[Indices, Floats, Floats, Floats, Floats, Floats]:
    distances, neighbours = tree.query(cells.places[some], NEIGHBOURS)
    spacing = distances[:, -1] * math.sqrt(math.pi / NEIGHBOURS)
    weights = cells.counts[neighbours].astype(np.float32)
    weights /= weights.sum(axis=1, keepdims=True)
    steps = [axis[neighbours] - axis[some, None] for axis in cells.xyz.T]
    steps = [step - np.einsum("nk,nk->n", weights, step)[:, None] for step in steps]
    scatter = np.array([np.einsum("nk,nk,nk->n", weights, steps[i], steps[j]) for i, j in PAIRS])
    normals, spreads = flattest(scatter)
    roughness = np.maximum(spreads[:, 0], _FINEST_ROUGHNESS * spacing)
    thickness = roughness / np.maximum(spreads[:, 1], roughness)
    return (
        neighbours.astype(np.int32),
        spacing.astype(np.float32),
        scatter.T,
        normals.astype(np.float32),
        roughness.astype(np.float32),
        thickness.astype(np.float32),
    )
