"""Stand-ins for QGIS's classes, and another program that holds a file."""

import subprocess
import sys
from contextlib import contextmanager

# What a program lets others do with a file that it has open.
NOTHING, READ, READ_AND_WRITE = 0, 1, 3
_HOLDER = """
import _winapi as w, sys
w.CreateFile(sys.argv[1], w.GENERIC_READ, int(sys.argv[2]), 0, w.OPEN_EXISTING, 0, 0)
print("held", flush=True)
sys.stdin.read()
"""


class Refusal(Exception):
    pass


class Feedback:
    def __init__(self, cancels_when=lambda: False):
        self.isCanceled = cancels_when
        self.fractions, self.log = [], []
        self.setProgress = self.fractions.append
        self.pushInfo = self.pushWarning = self.pushConsoleInfo = self.log.append
        self.setProgressText = self.log.append


@contextmanager
def held(path, sharing=READ_AND_WRITE):
    """Until the block ends, or the holder's input is closed."""
    command = [sys.executable, "-c", _HOLDER, path, str(sharing)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline().strip() == b"held"
        yield holder


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}
