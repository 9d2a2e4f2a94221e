"""Synthetic rock with exact truth: jointed height fields, textured, cluttered and lit."""
