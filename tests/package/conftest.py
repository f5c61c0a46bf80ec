"""These tests import the package from the build directory."""

import sys

from support.helpers import EXECUTABLE

sys.path.insert(0, str(EXECUTABLE.parent / "python"))
