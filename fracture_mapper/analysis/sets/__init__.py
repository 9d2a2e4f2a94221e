"""Sets of traces by their direction in the image, and the statistics that describe them."""
