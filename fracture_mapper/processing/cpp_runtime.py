"""Microsoft's C++ runtime, which a new Windows lacks and QGIS keeps to itself.

OpenVINO, scikit-image and pye57 need it and do not carry it, and crash on an old one.
"""

from __future__ import annotations

import os
import shutil
from pathlib import Path

REMEDY = "install the latest “Microsoft Visual C++ Redistributable (x64)” from microsoft.com"
# Parts of the runtime that no wheel carries.
_FOR_TORCH = ("msvcp140_atomic_wait.dll", "vcruntime140_threads.dll")


def share_newest(environment: Path) -> None:
    """Other wheels carry it under private names, so offer the newest of those to all."""
    libraries = environment / "Lib" / "site-packages"
    newest = max(libraries.glob("*.libs/msvcp140-*.dll"), key=_version)
    (environment / "runtime").mkdir(exist_ok=True)
    shutil.copyfile(newest, environment / "runtime" / "msvcp140.dll")
    (libraries / "cpp_runtime.pth").write_text(
        "import os, sys; os.add_dll_directory(os.path.join(sys.prefix, 'runtime'))\n",
        encoding="ascii",
    )


def suffices_for_torch() -> bool:
    return all(Path(os.environ["SYSTEMROOT"], "System32", name).exists() for name in _FOR_TORCH)


def _version(library: Path) -> bytes:
    """That of its linker, which is the runtime's own (Microsoft's "PE Format")."""
    content = library.read_bytes()
    header = int.from_bytes(content[60:64], "little")
    return content[header + 26 : header + 28]
