"""NumPy's and MATLAB's files. Each declares its arrays' shapes, so only those in use are loaded."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from ridgesim.errors import InputError
from ridgesim.files.memory import from_array, in_memory
from ridgesim.files.notation import first_few, quoted
from ridgesim.files.reading import Reading, require_room
from ridgesim.files.table import MOST_CHOICES, Table
from ridgesim.files.text import open_archive

Shapes = dict[str, tuple[int, ...]]


def read_npy(path: Path, reading: Reading) -> Table:
    """Read the one array of a .npy file."""
    with path.open("rb") as file:
        return in_memory(_numpy_array(file, reading), reading)


def read_npz(path: Path, reading: Reading) -> Table:
    """Read the arrays of a .npz file."""
    with open_archive(path) as archive:
        members = {name.removesuffix(".npy"): name for name in archive.namelist()}
        shapes = {name: _numpy_header(archive.open(members[name]))[0] for name in members}

        def load(names: list[str]) -> dict[str, Any]:
            return {name: _numpy_array(archive.open(members[name]), reading) for name in names}

        return _side_by_side(shapes, load, reading)


def _numpy_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    """Read the shape and the type that a .npy file declares."""
    npy = np.lib.format
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    return shape, dtype


def _numpy_array(file: IO[bytes], reading: Reading) -> np.ndarray:
    shape, dtype = _numpy_header(file)
    if dtype.hasobject:
        raise InputError("it holds pickled objects, which are never read: save array.astype(float)")
    values_per_entry = math.ceil(dtype.itemsize / 8)  # A record or a long string holds several.
    require_room(math.prod(shape) * values_per_entry, reading.copies)
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)


def read_matlab(path: Path, reading: Reading) -> Table:
    """Read the variables of a .mat file."""
    from scipy.io import matlab

    def load(names: list[str]) -> dict[str, Any]:
        variables = matlab.loadmat(path, squeeze_me=True, variable_names=names)
        return {name: _dense(variables[name]) for name in names}

    try:
        declared = matlab.whosmat(path)
        shapes = {name: shape for name, shape, _ in declared if not name.startswith("__")}
        return _side_by_side(shapes, load, reading)
    except NotImplementedError:
        raise InputError("MATLAB's version 7.3 is not read: save it with -v7") from None
    except (matlab.MatReadError, TypeError, IndexError) as error:
        raise InputError(f"cannot read it: {error}") from None


def _dense(value: Any) -> Any:
    return value.toarray() if hasattr(value, "toarray") else value


def _side_by_side(
    shapes: Shapes, load: Callable[[list[str]], Mapping[str, Any]], reading: Reading
) -> Table:
    """Join the arrays that are in use, each under its name."""
    shapes = {name: tuple(size for size in shape if size != 1) for name, shape in shapes.items()}
    dropped = _named(shapes, reading.drop)
    used = [name for name in _wanted(shapes, reading) if name not in dropped]
    if len({_observations(shapes[name], reading) for name in used}) != 1:
        raise InputError(_choices(shapes, reading))
    require_room(sum(math.prod(shapes[name]) for name in used), reading.copies)

    arrays = {name: np.squeeze(array) for name, array in load(used).items()}
    has_matrix = any(array.ndim == 2 for array in arrays.values())
    tables = []
    for name, array in arrays.items():
        # Beside a transposed matrix, a vector is like one more of its rows, and is not skipped.
        is_beside = reading.transpose and has_matrix and array.ndim < 2
        tables.append(
            from_array(array, replace(reading, skip_rows=0) if is_beside else reading, name)
        )

    # A dropped array stands as a column of zeros, so that `drop` still finds its name.
    zeros = np.zeros(len(tables[0]), tables[0].numbers.dtype)
    return Table.side_by_side(tables + [Table.of_array(zeros, name) for name in dropped])


def _named(shapes: Shapes, names: tuple[str, ...]) -> list[str]:
    """List the arrays that have one of these names, in any letter case."""
    lowered = {name.casefold() for name in names}
    return [name for name in shapes if name.casefold() in lowered]


def _wanted(shapes: Shapes, reading: Reading) -> list[str]:
    """List the arrays that the config names, or all of them unless `columns` names arrays."""
    chosen = _named(shapes, reading.columns)
    if not chosen or len(chosen) < len(set(reading.columns)):
        return list(shapes)
    wanted = _named(shapes, tuple(reading.names))
    if reading.is_target:  # Another vector of the same length may label the rows.
        vector_shape = _observations(shapes[chosen[0]], reading)
        return [name for name in shapes if name in wanted or shapes[name] == vector_shape]
    return wanted


def _observations(shape: tuple[int, ...], reading: Reading) -> tuple[int, ...]:
    """Return the part of a shape that counts the observations. It is empty for a single number."""
    return shape[-1:] if reading.transpose else shape[:1]


def _choices(shapes: Shapes, reading: Reading) -> str:
    """List every array with its shape, and advise one only if it alone fits the target."""
    described = first_few([f"{name} {shape}" for name, shape in shapes.items()], MOST_CHOICES)
    message = (
        f"the arrays in use must have a row for each observation. It has {described or 'none'}"
    )

    targets = _named(shapes, reading.target)
    target_rows = {_observations(shapes[name], reading) for name in targets}
    others = {name: shape for name, shape in shapes.items() if name not in targets}
    fitting = [name for name in others if {_observations(others[name], reading)} == target_rows]
    if len(fitting) == 1:
        return f"{message}: only `columns: [{quoted(fitting[0])}]` has the rows of the target"
    message += ": name those to use in `columns`"
    if not reading.transpose and any({shape[1:]} == target_rows for shape in others.values()):
        message += ", or add `transpose: true` if the observations are in columns"
    return message
