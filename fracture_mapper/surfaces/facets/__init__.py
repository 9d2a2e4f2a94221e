"""Exposed joint faces, from a cloud or a DSM. `finding.py` lists the steps."""

from fracture_mapper.surfaces.facets.finding import facets_of_dsm, facets_of_points

__all__ = ["facets_of_dsm", "facets_of_points"]
