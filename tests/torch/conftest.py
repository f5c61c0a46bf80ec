"""These tests import the package from the build directory."""

import sys

import torch

from support.helpers import EXECUTABLE

sys.path.insert(0, str(EXECUTABLE.parent / "python"))
torch.set_num_threads(1)
