"""Measuring traces: their frame and area, sets, persistence, spacing and network."""
