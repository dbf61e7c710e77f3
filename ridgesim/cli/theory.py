"""`predict` and `path`, whose model is given as options."""

import re
from pathlib import Path
from typing import Any

import click

spectrum = click.option("--spectrum", required=True, help="Such as 'power_law(alpha=2, d=1e6)'.")


def _value(option: str, text: str) -> Any:
    """`a, b` is a list and `kind(key=value)` a mapping. What is in braces or quotes is YAML."""
    from ridgesim.config.yaml_file import parse

    def mapping(parts: list[str]) -> dict[str, Any] | None:
        pairs = [re.fullmatch(r"(\w+) *=(.*)", part, re.DOTALL) for part in parts]
        return {pair[1]: _value(option, pair[2]) for pair in pairs if pair} if all(pairs) else None

    if len(parts := _split(text)) > 1:
        return [_value(option, part) for part in parts]
    text = text.strip()
    if (call := re.fullmatch(r"(\w+)\((.*)\)", text)) and (
        inner := mapping(_split(call[2]))
    ) is not None:
        return {"kind": call[1]} | inner
    if re.fullmatch(r"\[.*\]", text):
        return [_value(option, part) for part in _split(text[1:-1])]
    if text.startswith(("{", "[", '"', "'")) or ": " in text:
        return parse(text, f"--{option}", Path()).plain
    return mapping([text]) or text


def _split(text: str) -> list[str]:
    """At the commas that are in no bracket or quotes."""
    parts, depth = [""], 0
    for token in re.findall(r"\"[^\"]*\"|'[^']*'|.", text, re.DOTALL):
        depth += (token in "([{") - (token in ")]}")
        if token == "," and not depth:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts if part.strip()]


class _WithQuantities(click.Command):
    """Has a flag for each quantity with a theory. They are looked up only if it is used."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        from ridgesim import quantities

        *own, help_option = super().get_params(ctx)
        flags = [
            click.Option(
                [f"--{name.replace('_', '-')}", *[f"--{name}"] * ("_" in name), name],
                is_flag=True,
                help=(quantity.__doc__ or "").partition("\n")[0],
            )
            for name, quantity in quantities.optional().items()
            if quantity.predicted
        ]
        return [*own, *flags, help_option]


@click.command(cls=_WithQuantities)
@spectrum
@click.option("--signal", required=True, help="Such as 'top_k(k=100)'.")
@click.option("-n", "--n", "n", required=True, help="Such as 500 or 100,200,400.")
@click.option(
    "--lam",
    "--lambda",
    "lam",
    default="0",
    show_default=True,
    help="Such as 1e-3,1/n,optimal,nu=1.",
)
@click.option("--tau", help="The noise's standard deviation.  [default: 1]")
@click.option("--design", help="The law of the rows.  [default: gaussian; held_out for labels]")
@click.option("--estimator", help="Such as 'gradient_flow(time=100)'.  [default: ridge]")
@click.option(
    "--test-spectrum", "--test_spectrum", help="The covariance that risk is measured under."
)
@click.option("--random-features", "--random_features", help="Fit on so many random features.")
@click.option("--noise", help="averaged or sampled, for the spreads.  [default: averaged]")
@click.option("--diagnostics", is_flag=True, help="Add the paper's other quantities.")
@click.option("--eta", help="η of equation (24).  [default: 0.25]")
@click.option("--order", help="Theorem 1's k.  [default: 10]")
@click.option("--csv", is_flag=True, help="Print every column, in full precision, as CSV.")
def predict(csv: bool, **options: str | bool | None) -> None:
    """Print the theory. Each option also takes what the config's key does, in YAML.

    Example: ridgesim predict --spectrum 'power_law(alpha=2)' --signal 'top_k(k=100)' -n 500,1000
    """
    from ridgesim.cli.text import aligned
    from ridgesim.sweeps.sweep import Sweep
    from ridgesim.tables import build
    from ridgesim.tables.keys import curve_keys

    given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    given |= {key: _value(key, text) for key, text in given.items() if isinstance(text, str)}
    sweep = Sweep.of_keywords(**given, trials=0)
    for line in sweep.what_was_read():
        click.echo(line, err=csv)
    table = build.predictions(sweep.grid)
    if csv:
        click.echo(table.to_csv(index=False), nl=False)
        return
    keys = [key for key in curve_keys(table) if key not in ("lam_rule", "tau")]
    if "time" in table and table["estimator"].str.contains("time=.*[a-df-z]").any():
        keys.append("time")  # It was not given as a number.
    if not table["lam_rule"].str.fullmatch(r"[-+.e\d]+").all():
        keys.append("lam_rule")
    shown = table[[*keys, "n", "lam", "tau"]].join(table.loc[:, "lam_star":])
    if given["diagnostics"]:  # Too many for a line, so each point becomes a column.
        shown = shown.T.reset_index()
        shown.columns = ["quantity", *(f"point {k + 1}" for k in range(len(table)))]
    click.echo(aligned(shown, digits=10 if len(table) == 1 else 7))


@click.command()
@spectrum
@click.option("-n", "--n", "n", required=True, help="The number of rows.")
@click.option("--lam", "--lambda", "lam", required=True, help="λ > 0, so that ζ = nλ.")
@click.option("--mu", default="0", show_default=True, help="Where the path should end.")
@click.option("--design", default="gaussian", show_default=True)
@click.option("--seed", default="0", show_default=True)
@click.option("--out", default="results/path", show_default=True, type=click.Path(path_type=Path))
def path(out: Path, **texts: str) -> None:
    """Follow the proof's interpolating path on one draw.

    Example: ridgesim path --spectrum 'power_law(alpha=2, d=400)' -n 200 --lam 1e-3
    """
    import pyarrow as pa

    from ridgesim.api.paper import interpolating_path
    from ridgesim.cli import report
    from ridgesim.cli.text import aligned
    from ridgesim.model.kind import digest
    from ridgesim.plots.path import draw_path
    from ridgesim.store import record, tables
    from ridgesim.store.folder import PATH, Folder
    from ridgesim.store.outputs import claim, publishing

    folder, given = Folder(out), {key: _value(key, text) for key, text in texts.items()}
    claim(folder, folder.table(PATH), *folder.pictures(PATH))
    table = interpolating_path(**given)
    with publishing(folder, digest(sorted(given.items()))) as outputs:
        stamp = record.stamp(given, outputs.owner)
        tables.write(outputs, folder.table(PATH), [pa.Table.from_pandas(table)], stamp)
        draw_path(outputs, table)
    click.echo(aligned(table, most=5))
    click.echo(f"\nTable:   {folder.table(PATH)}\n{report.pictures(folder, PATH)}")
