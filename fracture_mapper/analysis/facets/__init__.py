"""Exposed joint faces, once they are found: their sets, their joints and their spacing."""
