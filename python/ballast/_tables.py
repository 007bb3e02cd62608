"""Lists, NumPy arrays and torch tensors on their way in and out. torch is never imported."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray


def _is_tensor(table: object) -> bool:
    return "torch" in sys.modules and isinstance(table, sys.modules["torch"].Tensor)


def to_array(table: Any, name: str) -> NDArray[np.float64]:
    if _is_tensor(table):
        table = table.detach().cpu().double().numpy()
    elif isinstance(table, list | tuple):
        for number, row in enumerate(table):
            if not hasattr(row, "__len__"):
                raise ValueError(f"{name} must have a row for each layer, and row {number} is {row!r}")
            if len(row) != len(table[0]):
                raise ValueError(
                    f"row {number} of {name} has {len(row)} entries, and row 0 has {len(table[0])}"
                )
    try:
        array = np.asarray(table, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        for number, row in enumerate(table if len(table) > 1 else ()):
            to_array([row], f"row {number} of {name}")
        raise ValueError(f"{name} must hold numbers: {error}") from error
    if array.ndim != 2:
        raise ValueError(f"{name} must have a row for each layer, and its shape is {array.shape}")
    return array


def to_slot_table(table: Any, name: str, shape: tuple[int, int]) -> NDArray[np.int32]:
    array = to_array(table, name)
    if array.shape != shape:
        raise ValueError(f"{name} must be [layers, slots], which is {shape}, and its shape is {array.shape}")
    for row, slot in np.argwhere(~((array == np.floor(array)) & (np.abs(array) < 2**31)))[:1]:
        raise ValueError(f"row {row}, slot {slot} of {name} holds {array[row, slot]}, which is no expert")
    return array.astype(np.int32)


def like(model: object, array: NDArray[Any]) -> Any:
    if _is_tensor(model):
        return sys.modules["torch"].from_numpy(array).to(model.device)  # type: ignore[attr-defined]
    return array.tolist() if isinstance(model, list | tuple) else array
