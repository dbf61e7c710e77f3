"""Arguments that several commands take."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ridgesim.errors import InputError

if TYPE_CHECKING:
    from ridgesim.system.user_file import UserFile

Imports = list["UserFile"]

MOST_SHARDS = 100_000
"""More is taken for a slip, as dealing out the work takes time for each shard."""


def _run_files(context: click.Context, _option: object, paths: tuple[Path, ...]) -> Imports:
    """Run each file once, and keep its classes for as long as the command runs."""
    from ridgesim.system.user_file import UserFile

    files = list(dict.fromkeys(map(UserFile.read, paths)))
    context.meta["ridgesim.imported"] = [file.run() for file in files]
    return files


imports = click.option(
    "--import",
    "imports",
    metavar="FILE",
    multiple=True,
    type=click.Path(path_type=Path),
    callback=_run_files,
    help="Run this Python file first, so that its kinds can be named.",
)
config = click.argument("config", type=click.Path(path_type=Path))
folder = click.argument("root", metavar="DIR", type=click.Path(path_type=Path))
out = click.option(
    "--out",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="The results folder.  [default: results/<CONFIG's stem>]",
)
latex = click.option("--latex", is_flag=True, help="Print only the table, as LaTeX.")


def require_one_format(csv: bool, latex: bool) -> None:
    """Refuse --csv together with --latex."""
    if csv and latex:
        raise InputError("give --csv or --latex, not both")
