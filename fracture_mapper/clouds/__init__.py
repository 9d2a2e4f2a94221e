"""From a coloured point cloud to a face-on orthophoto and its depth raster."""
