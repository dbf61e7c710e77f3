"""sbatch's options, as users give them and as a script holds them."""

import math
import re
from itertools import groupby

from ridgesim.errors import InputError

Options = dict[str, str | None]
"""Each option's name, without its dashes, and its value if it takes one."""
OURS = ("array", "dependency", "signal", "wrap", "parsable", "quiet", "wait")
MEMORY = ("mem", "mem-per-cpu")


def parse(text: str) -> tuple[str, str | None]:
    """Read `--name=value`, `--name value` or `--name`."""
    match = re.fullmatch(r"(?:--)?([a-z][a-z-]+)(?:[= ](.*))?", text.strip(), re.DOTALL)
    if not match:
        raise InputError(f"an sbatch option is written --name=value, got {text!r}")
    if match[1] in OURS:
        raise InputError(f"ridgesim decides sbatch's --{match[1]} itself")
    if match[1] == "test-only":
        raise InputError("sbatch's --test-only leaves no job to follow: use --dry-run instead")
    return match[1], match[2]


def arguments(options: Options) -> list[str]:
    return [
        f"--{name}" if value is None else f"--{name}={value}" for name, value in options.items()
    ]


def directive(name: str, value: str | None) -> str:
    """The option as a line of a script."""
    if value is None:
        return f"#SBATCH --{name}"
    if re.search(r"[\x00-\x1f\x7f]", value):
        raise InputError(
            f"sbatch's --{name} cannot hold a line break or control character: {value!r}"
        )
    if not re.fullmatch(r"[\w%@:,./-]+", value):
        value = '"' + re.sub(r'(["\\])', r"\\\1", value) + '"'
    return f"#SBATCH --{name}={value}"


def granted_memory(options: Options) -> float | None:
    """The bytes that a task asks for, if the options say."""
    if size := options.get("mem"):
        return _in_bytes(size)
    if size := options.get("mem-per-cpu"):
        cpus = options.get("cpus-per-task") or "1"
        return _in_bytes(size) * (int(cpus) if cpus.isdecimal() else 1)
    return None


def _in_bytes(text: str) -> float:
    """Read a size as sbatch does: in megabytes if it has no unit, and with 0 for a whole node."""
    match = re.fullmatch(r"(\d+)(?:([KMGT])B?)?", text.strip().upper())
    if not match:
        raise InputError(f"memory is a whole number and a unit, such as 4G, got {text!r}")
    return int(match[1]) * 1024.0 ** ("KMGT".index(match[2] or "M") + 1) or math.inf


def spans(indices: list[int]) -> str:
    """Such as 0-3,7."""
    runs = ([i for _, i in run] for _, run in groupby(enumerate(indices), lambda p: p[1] - p[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
