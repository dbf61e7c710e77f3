"""The command line. Commands import the libraries only when they run, so that help is instant."""

import codecs
import io
import signal
import sys
import unicodedata
from typing import Any

import click

from ridgesim.cli import cluster, inspect, run, theory
from ridgesim.errors import InputError, RunError

PLAIN = {"≤": "<=", "≥": ">=", "−": "-", "±": "+-", "×": "x", "⋆": "*", "∞": "inf", "‖": "|"}


def _spell(error: UnicodeError) -> tuple[str, int]:
    """Write what a stream's encoding lacks: a Greek letter by its name, and the rest plainly."""
    assert isinstance(error, UnicodeEncodeError)
    letter = error.object[error.start]
    name = unicodedata.name(letter, "")
    if name.startswith("GREEK"):
        return name.split()[-1].lower().replace("lamda", "lambda"), error.start + 1
    plain = PLAIN.get(letter) or unicodedata.normalize("NFKD", letter)
    return plain.encode("ascii", "backslashreplace").decode(), error.start + 1


class _Main(click.Group):
    def main(self, *args: Any, **options: Any) -> Any:
        codecs.register_error("ridgesim", _spell)
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="ridgesim")
        return super().main(*args, **options)

    def invoke(self, ctx: click.Context) -> Any:
        """Exit with 2 for bad input and 1 for any other failure, without a traceback."""
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            return super().invoke(ctx)
        except InputError as error:
            message, status = f"Error: {error}", 2
        except KeyboardInterrupt:
            message, status = "Stopped. The same command goes on from the work that is saved.", 1
        except BrokenPipeError:
            raise
        except (RunError, OSError, MemoryError) as error:
            message, status = f"Error: {str(error) or 'out of memory'}", 1
        click.echo(message, err=True)
        sys.exit(status)


@click.group(
    cls=_Main,
    commands=[run.run, run.example, theory.predict, theory.path, inspect.plot, inspect.rates,
              cluster.submit, cluster.status, cluster.merge],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)  # fmt: skip
@click.version_option(package_name="ridgesim", message="ridgesim %(version)s")
def main() -> None:
    """Exact ridge regression risk on random designs, beside its dimension-free prediction.

    \b
    Examples:
      ridgesim example sweep > mine.yaml
      ridgesim run mine.yaml
      ridgesim predict --spectrum 'power_law(alpha=2)' --signal 'top_k(k=100)' -n 500
      ridgesim path --spectrum 'power_law(alpha=2, d=400)' -n 200 --lam 1e-3
      ridgesim plot results/mine
      ridgesim rates results/mine
      ridgesim submit mine.yaml --shards 20 --time 2:00:00
      ridgesim status results/mine
      ridgesim merge results/mine
    """
