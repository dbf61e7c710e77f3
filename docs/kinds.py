"""Rewrite the tables of kinds in config.md from the classes themselves. Run it with `make docs`."""

import re
from pathlib import Path

from ridgesim.model import Design, Signal, Spectrum

PAGE = Path(__file__).with_name("config.md")
SHARED = ("d", "d_over_n", "norm", "power", "name", "headings")


def table(base):
    lines = ["| `kind` | Python | Parameters | Meaning |", "|---|---|---|---|"]
    for kind, cls in base.kinds().items():
        if not cls.built_in():
            continue
        names = [
            f"`{name}`" + (f" = {field.default:g}" if isinstance(field.default, float) else "")
            for name, field in cls.model_fields.items()
            if name not in SHARED
        ]
        meaning = cls.__doc__.splitlines()[0]
        lines.append(f"| `{kind}` | `{cls.__name__}` | {', '.join(names)} | {meaning} |")
    return "\n".join(lines)


def updated(text):
    for base in (Spectrum, Signal, Design):
        mark = f"<!-- {base.__name__} kinds, from make docs -->\n"
        text = re.sub(rf"{mark}(\|.*\n)*", lambda _, m=mark, b=base: f"{m}{table(b)}\n", text)
    return text


if __name__ == "__main__":
    PAGE.write_text(updated(PAGE.read_text("utf-8")), "utf-8")
