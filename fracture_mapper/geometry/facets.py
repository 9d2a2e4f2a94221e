"""A facet is the exposed face of a joint: a flat piece of the rock's surface, with its outline."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

import numpy as np

from fracture_mapper.core.arrays import Flags, Floats, Indices, Shapes


@dataclass(frozen=True)
class Facets:
    """The facets of one survey, largest first, in the metres and axes of the points given."""

    centres: Floats  # (n, 3)
    poles: Floats  # (n, 3) unit normals, on the side of +z, which need not be the outside
    outlines: Shapes  # Polygon Z, each lying in its plane; may have holes
    areas: Floats  # within the outline
    lengths: Floats  # the greatest distance across the outline
    widths: Floats  # the least
    misfits: Floats  # root mean square distance of the points from the plane
    pole_errors: Floats  # degrees; the 95% cone of the pole, from noise and waviness
    counts: Indices  # of points
    # Of the whole survey; NaN where there was too little of it.
    surface_area: float  # of all that was searched, facets or not
    slope: Floats  # (3,) unit normal of its mean plane, on the side of +z
    noise: float  # the scatter of points about the smoother parts of the surface
    least_width: float  # narrower faces cannot be seen, where the points are as dense as usual

    def __len__(self) -> int:
        return len(self.areas)

    def take(self, which: Indices | Flags) -> Facets:
        each = [field.name for field in fields(self) if field.name not in _OF_THE_SURVEY]
        return replace(self, **{name: getattr(self, name)[which] for name in each})

    @classmethod
    def none(cls) -> Facets:
        """Of a survey with too few points to search."""
        vectors, values, unknown = np.empty((0, 3)), np.empty(0), float("nan")
        return cls(
            centres=vectors,
            poles=vectors,
            outlines=np.empty(0, object),
            areas=values,
            lengths=values,
            widths=values,
            misfits=values,
            pole_errors=values,
            counts=np.empty(0, int),
            surface_area=unknown,
            slope=np.full(3, unknown),
            noise=unknown,
            least_width=unknown,
        )


_OF_THE_SURVEY = ("surface_area", "slope", "noise", "least_width")
