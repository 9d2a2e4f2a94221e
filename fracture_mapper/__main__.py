"""`python -m fracture_mapper` is the `fracture-mapper` command."""

import sys

from fracture_mapper.cli import main

if __name__ == "__main__":
    sys.exit(main())
