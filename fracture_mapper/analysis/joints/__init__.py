"""Joints in space: the plane of each trace, and the sets that those planes form."""
