"""Sampling a network as in the field: with grid cells, scanlines and circles."""
