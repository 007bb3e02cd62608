"""Runs the C++ unit tests, so that one command covers everything."""

import subprocess
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
FOLDERS = sorted(path.parent.name for path in TESTS.glob("*/CMakeLists.txt"))


@pytest.mark.parametrize("folder", FOLDERS)
def test_unit(folder):
    subprocess.run(
        [TESTS.parent / "build" / "unit" / f"{folder}_test", "--gtest_brief=1"], check=True, timeout=240
    )
