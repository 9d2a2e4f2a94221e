"""How wide fractures stand open, read from the image across their traces."""
