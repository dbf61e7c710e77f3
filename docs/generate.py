"""Rewrite the parts of the docs that come from the code. Run it with `make docs`."""

import importlib
import inspect
import pkgutil
import re
import textwrap
from pathlib import Path

import ridgesim
from ridgesim.model.abilities import Ability, Declaration

DOCS = Path(__file__).parent
BASES = (ridgesim.Spectrum, ridgesim.Signal, ridgesim.Design, ridgesim.Estimator)
SHARED = ("d", "d_over_n", "norm", "power", "random", "name", "headings")
OPENING = """# API reference

This page lists every public function and class, as `help` shows them. [Python](python.md) says
which one to use, and [the ideas](ideas.md) defines the symbols. `make docs` writes this page.
"""
SECTIONS = {
    "Theory and simulation": ("api.calls", "api.drawing", "api.exact"),
    "Results": ("api.results", "api.plotting"),
    "An estimator of your own": ("estimators.base", "estimators.own", "estimators.regressor"),
    "The paper's other results": ("api.paper",),
    "Errors": ("errors",),
}
METHODS = {
    ridgesim.Result: ("table", "plot"),
    ridgesim.Regressor: ("build",),
    ridgesim.Spectrum: ("log_at", "remainder"),
    ridgesim.Signal: ("shape",),
    ridgesim.Design: ("fill",),
    ridgesim.Estimator: ("filter", "jumps"),
}
"""The methods that a user calls or overrides."""


def built_in(base):
    return [cls for cls in base.kinds().values() if cls.built_in()]


def kinds(base):
    lines = ["| `kind` | Python | Parameters | Meaning |", "|---|---|---|---|"]
    for cls in built_in(base):
        names = [
            f"`{name}`" + (f" = {field.default:g}" if isinstance(field.default, float) else "")
            for name, field in cls.model_fields.items()
            if name not in SHARED
        ]
        meaning = cls.__doc__.splitlines()[0]
        lines.append(f"| `{cls.kind}` | `{cls.__name__}` | {', '.join(names)} | {meaning} |")
    return lines


def declarations():
    """Every part's declaration of what it needs and lacks."""
    found = {}
    for module in pkgutil.walk_packages(ridgesim.__path__, "ridgesim."):
        if module.name != "ridgesim.__main__":
            values = vars(importlib.import_module(module.name)).values()
            found |= dict.fromkeys(value for value in values if isinstance(value, Declaration))
    return sorted(found, key=lambda declaration: declaration.title.lstrip("`"))


def combinations():
    parts = declarations()
    lines = ["| This | Is refused with | Because |", "|---|---|---|"]
    for ability in Ability:
        needing = "; ".join(part.title for part in parts if ability in part.needs)
        lacking = "; ".join(part.title for part in parts if ability in part.lacks)
        lines.append(f"| {needing} | {lacking} | {ability.value} |")
    return lines


def signature(public):
    found = inspect.signature(public)
    bare = [given.replace(annotation=given.empty) for given in found.parameters.values()]
    return str(inspect.Signature([p for p in bare if p.name[0] != "_"])).replace("'", '"')


def entry(public, name=None):
    """A NumPy-style docstring as Markdown."""
    summary, *parts = re.split(r"\n(\w+)\n-+\n", inspect.getdoc(public))
    is_error = inspect.isclass(public) and issubclass(public, Exception)
    call = "" if is_error else f"```text\n{name or public.__name__}{signature(public)}\n```\n\n"
    text = f"### {name or public.__name__}\n\n{call}{summary.strip()}\n"
    for heading, body in zip(parts[::2], parts[1::2], strict=True):
        if heading == "Examples":
            text += f"\n```pycon\n{body.strip()}\n```\n"
            continue
        text += f"\n| {heading} | |\n|---|---|\n"
        for term, meaning in re.findall(r"^(\S.*)\n((?: +.*\n?)+)", body, re.MULTILINE):
            text += f"| `{term}` | {' '.join(textwrap.dedent(meaning).split())} |\n"
    return text


def methods(cls):
    """Write an entry for each of a class's `METHODS`."""
    entries = []
    for name in METHODS.get(cls, ()):
        written = entry(getattr(cls, name), f"{cls.__name__}.{name}")
        entries.append(re.sub(r"\(self(, )?", "(", written))
    return entries


def reference():
    exports = [getattr(ridgesim, name) for name in ridgesim.__all__ if name[0] != "_"]
    exports.sort(
        key=lambda own: (own.__module__, inspect.isclass(own), inspect.getsourcelines(own)[1])
    )
    groups = {
        title: [
            text
            for own in exports
            if own.__module__.removeprefix("ridgesim.") in modules and own not in BASES
            for text in (entry(own), *methods(own))
        ]
        for title, modules in SECTIONS.items()
    }
    for base in BASES:
        groups[f"{base.__name__} kinds"] = [
            inspect.getdoc(base) + "\n",
            *methods(base),
            *map(entry, built_in(base)),
        ]
    parts = [part for title, entries in groups.items() for part in (f"## {title}\n", *entries)]
    return "\n".join([OPENING, *parts])


def pages():
    """The right text of each page that has a generated part."""
    text = (DOCS / "config.md").read_text("utf-8")
    tables = {f"{base.__name__} kinds": kinds(base) for base in BASES} | {
        "Combinations": combinations()
    }
    for name, lines in tables.items():
        mark = f"<!-- {name}, from make docs -->\n"
        table = "\n".join(lines)
        text = re.sub(rf"{mark}(\|.*\n)*", lambda _, m=mark, t=table: f"{m}{t}\n", text)
    return {DOCS / "config.md": text, DOCS / "api.md": reference()}


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, "utf-8")
