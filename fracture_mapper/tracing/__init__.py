"""From a probability raster or a mask to whole traces: skeleton, graph, links and ends."""
