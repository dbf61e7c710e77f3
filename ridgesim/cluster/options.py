"""sbatch's options, as users give them and as a script holds them."""

import math
import re

from ridgesim.errors import InputError

Options = dict[str, str | None]
"""Each option's name, without its dashes, and its value if it takes one."""
RESERVED = ("array", "dependency", "signal", "wrap", "parsable", "quiet", "wait")
"""The options that ridgesim sets itself, or that would keep it from following a job."""
MEMORY = ("mem", "mem-per-cpu")
UNIT_BYTES = {"K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40}


def parse(text: str) -> tuple[str, str | None]:
    """Return the name and value in `--name=value`, `--name value` or `--name`."""
    match = re.fullmatch(r"(?:--)?([a-z][a-z-]+)(?:[= ](.*))?", text.strip(), re.DOTALL)
    if not match:
        raise InputError(f"an sbatch option is written --name=value, got {text!r}")
    name, value = match.groups()
    if name in RESERVED:
        raise InputError(f"ridgesim decides sbatch's --{name} itself")
    if name == "test-only":
        raise InputError("sbatch's --test-only leaves no job to follow: use --dry-run instead")
    return name, value


def arguments(options: Options) -> list[str]:
    """Write the options as words of a command line."""
    return [
        f"--{name}" if value is None else f"--{name}={value}" for name, value in options.items()
    ]


def directive(name: str, value: str | None) -> str:
    """Write an option as a line of a script."""
    if value is None:
        return f"#SBATCH --{name}"
    if re.search(r"[\x00-\x1f\x7f]", value):
        raise InputError(
            f"sbatch's --{name} cannot hold a line break or control character: {value!r}"
        )
    if re.fullmatch(r"[\w%@:,./-]+", value):
        return f"#SBATCH --{name}={value}"
    escaped = re.sub(r'(["\\])', r"\\\1", value)
    return f'#SBATCH --{name}="{escaped}"'


def granted_memory(options: Options) -> float | None:
    """Return the bytes that a task asks for, or None if the options do not say."""
    if size := options.get("mem"):
        return _read_bytes(size)
    if size := options.get("mem-per-cpu"):
        given = options.get("cpus-per-task") or "1"
        cpus = int(given) if given.isdecimal() else 1
        return cpus * _read_bytes(size)
    return None


def _read_bytes(text: str) -> float:
    """Read a size as sbatch does: in megabytes if it has no unit, and with 0 for a whole node."""
    match = re.fullmatch(r"(\d+)(?:([KMGT])B?)?", text.strip().upper())
    if not match:
        raise InputError(f"memory is a whole number and a unit, such as 4G, got {text!r}")
    number, unit = match.groups(default="M")
    if int(number) == 0:
        return math.inf
    return float(number) * UNIT_BYTES[unit]


def spans(indices: list[int]) -> str:
    """Write increasing indices as Slurm does, so that [0, 1, 2, 3, 7] becomes 0-3,7."""
    runs: list[list[int]] = []
    for index in indices:
        if runs and index == runs[-1][-1] + 1:
            runs[-1].append(index)
        else:
            runs.append([index])
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
