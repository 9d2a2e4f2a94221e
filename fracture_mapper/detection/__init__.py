"""Reading imagery, running a network over it tile by tile, and probability rasters."""
