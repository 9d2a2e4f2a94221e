"""Networks, the model file, inference back ends and the shipped weights."""
