import numpy as np
from numpy.typing import NDArray

MOST_SLOTS: int
TOLERANCE: float

def plan(
    weight: NDArray[np.float64],
    slots: list[int],
    speeds: list[float],
    nodes: int,
    groups: int,
    current: NDArray[np.int32] | None,
    max_moves: int | None,
    tolerance: float,
    /,
) -> tuple[NDArray[np.int64], int, float, float, float, float]: ...
def invert(table: NDArray[np.int64], experts: int, /) -> tuple[NDArray[np.int64], NDArray[np.int64]]: ...
def shares(
    weight: NDArray[np.float64],
    table: NDArray[np.int32],
    slots: list[int],
    speeds: list[float],
    least_tokens: float,
    /,
) -> NDArray[np.float64]: ...
