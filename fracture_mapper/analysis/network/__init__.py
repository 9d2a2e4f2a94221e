"""How traces meet: snapping, clipping, nodes, branches and near misses."""
