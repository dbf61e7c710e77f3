"""Arguments that several commands take."""

from pathlib import Path

import click

MOST_SHARDS = 100_000
"""More is taken for a slip, as dealing out the work takes time for each shard."""

config = click.argument("config", type=click.Path(path_type=Path))
folder = click.argument("root", metavar="DIR", type=click.Path(path_type=Path))
out = click.option(
    "--out",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="The results folder.  [default: results/<CONFIG's stem>]",
)
