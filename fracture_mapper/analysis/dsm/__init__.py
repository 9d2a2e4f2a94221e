"""The rock's relief, from a DSM or a depth raster, and measuring along it."""
