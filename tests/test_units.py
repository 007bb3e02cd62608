"""Runs the C++ unit tests, so that one command covers everything."""

import re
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


def test_on_a_gpu():
    program = TESTS.parent / "build" / "unit" / "gpu_test"
    if not program.exists():
        pytest.skip("this build has no CUDA back end")
    result = subprocess.run([program], stdout=subprocess.PIPE, text=True, timeout=600)
    if reason := re.search("needs a GPU.*", result.stdout):
        pytest.skip(reason[0])
    assert result.returncode == 0, result.stdout
