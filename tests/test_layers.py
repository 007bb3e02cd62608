"""All folders share one include path, so the compiler cannot keep them to their declared dependencies."""

import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src"
FOLDERS = {path.name for path in SOURCE.iterdir()} - {"app"}


def reachable(folder, above=()):
    assert folder not in above, f"the folders use each other in a circle: {above}"
    uses = " ".join(re.findall(r"USES([^)]*)\)", (SOURCE / folder / "CMakeLists.txt").read_text()))
    used = set(re.findall(r"ballast_([a-z]+)", uses)) & FOLDERS - {folder}
    # The planner links nothing, but takes two headers from base.
    return {folder, "base"}.union(*(reachable(each, (*above, folder)) for each in used))


@pytest.mark.parametrize("folder", sorted(FOLDERS))
def test_a_folder_includes_only_what_it_uses(folder):
    allowed = reachable(folder)
    for path in (SOURCE / folder).rglob("*.*"):
        if path.suffix in (".h", ".cc", ".cu", ".cuh"):
            assert set(re.findall(r'#include "(\w+)/', path.read_text())) <= allowed | {"hwy"}, path
