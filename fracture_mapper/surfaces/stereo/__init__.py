"""From photos with known cameras to a dense cloud. `dense.py` lists the steps."""
