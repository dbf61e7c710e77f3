"""The command line. Commands import the libraries only when they run, so that help is instant."""

import io
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import click

from ridgesim.cli import cluster, inspect, run, theory
from ridgesim.cli.text import say, spell_out_missing_letters
from ridgesim.common.lines import WIDTH
from ridgesim.errors import InputError, RunError

BAD_INPUT = 2
FAILURE = 1
"""The exit statuses."""
COMMANDS = [
    *(run.run, run.example, theory.predict, theory.path),
    *(inspect.show, inspect.plot, inspect.rates),
    *(cluster.submit, cluster.status, cluster.merge),
]


@contextmanager
def _plain_messages() -> Iterator[None]:
    """Print errors and warnings as sentences that fit the terminal, without a traceback."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            yield
    except click.ClickException as error:
        usage = io.StringIO()
        error.show(usage)
        _stop(usage.getvalue().rstrip(), error.exit_code)
    except InputError as error:
        _stop(f"Error: {error}", BAD_INPUT)
    except KeyboardInterrupt:
        _stop("Stopped. The same command goes on from the work that is saved.", FAILURE)
    except BrokenPipeError:
        raise
    except (RunError, OSError, MemoryError) as error:
        _stop(f"Error: {str(error) or 'out of memory'}", FAILURE)


def _show_warning(message: Warning | str, *_where: Any, **_more: Any) -> None:
    say(f"Warning: {message}", err=True)


def _stop(message: str, status: int) -> NoReturn:
    say(message, err=True)
    sys.exit(status)


class _Main(click.Group):
    """The group of commands, which words every failure in the same way."""

    def main(self, *args: Any, **options: Any) -> Any:
        spell_out_missing_letters()
        return super().main(*args, **options)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _plain_messages():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with _plain_messages():
            return super().invoke(ctx)


@click.group(
    cls=_Main,
    commands=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": WIDTH},
)
@click.version_option(package_name="ridgesim", message="ridgesim %(version)s")
def main() -> None:
    """Simulate ridge regression on random training sets, and set its risk beside the theory's.

    \b
    Examples:
      ridgesim example sweep > mine.yaml
      ridgesim run mine.yaml
      ridgesim show results/mine
      ridgesim plot results/mine
      ridgesim rates results/mine
      ridgesim predict --spectrum 'isotropic(d=90)' --signal 'top_k(k=5)' -n 50
      ridgesim path --spectrum 'power_law(alpha=2, d=400)' -n 200 --lam 1e-3
      ridgesim submit mine.yaml --shards 20 --time 2:00:00
      ridgesim status results/mine
      ridgesim merge results/mine
    """
