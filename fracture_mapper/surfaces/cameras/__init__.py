"""Where each photo was taken from, and how it looked at the rock."""
