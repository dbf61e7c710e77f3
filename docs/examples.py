"""Run the examples of a page, and write what they print into it. Run it with `make examples`.

A page's blocks run in order, in one folder:

- A block that starts with a comment such as `# mine.yaml` is saved as that file.
- A `python` block is run. A `text` block right under it holds what it prints.
- A `console` block of `ridgesim` commands holds what each command prints.
"""

import contextlib
import io
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

DOCS = Path(__file__).parent.absolute()
PICTURES = DOCS / "pictures"

BLOCK = re.compile(
    r"```(?P<language>\w+)\n(?P<body>(?:(?!```).*\n)*)```\n"
    r"(?P<output>\n```text\n(?:(?!```).*\n)*```\n)?"
)
FILE_NAME = re.compile(r"# (\w+\.(?:py|yaml))\n")
COMMAND = re.compile(r"^\$ (.*)", re.MULTILINE)
BAD_INPUT = 2
"""The exit status of a refusal, whose message some pages show."""


def printed_by_python(code, names):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, names)
    return printed.getvalue()


def printed_by_command(command):
    done = subprocess.run(
        [sys.executable, "-m", *shlex.split(command)], capture_output=True, encoding="utf-8"
    )
    if done.returncode == BAD_INPUT:
        return done.stderr
    if done.returncode != 0:
        raise RuntimeError(f"{command} failed:\n{done.stderr}")
    return done.stdout


def fenced(language, body):
    lines = [line.rstrip() for line in body.splitlines()]
    return "\n".join([f"```{language}", *lines, "```\n"])


def refreshed_block(block, names):
    """Run one block, and return its text with what it prints today."""
    language = block["language"]
    body = block["body"]
    file_name = FILE_NAME.match(body)
    commands = COMMAND.findall(body)

    if file_name:
        Path(file_name[1]).write_text(body, "utf-8")
    elif language == "python":
        printed = printed_by_python(body, names)
        if block["output"]:
            return fenced(language, body) + "\n" + fenced("text", printed)
    elif language == "console" and all(line.startswith("ridgesim ") for line in commands):
        session = [f"$ {command}\n{printed_by_command(command)}" for command in commands]
        return fenced(language, "".join(session))
    return block[0]


def refreshed(page):
    """Run a page's examples in the working folder, and return the page with their output."""
    names = {"__name__": "__main__"}
    return BLOCK.sub(lambda block: refreshed_block(block, names), page.read_text("utf-8"))


def shows_output(page):
    return any(block["output"] for block in BLOCK.finditer(page.read_text("utf-8")))


def keep_pictures(text):
    """Copy the pictures that a page shows, and that its examples drew, into the docs."""
    for name in re.findall(r"\(pictures/(\w+\.png)\)", text):
        if Path(name).exists():
            shutil.copy(name, PICTURES)


if __name__ == "__main__":
    pages = {page.stem: page for page in [DOCS.parent / "README.md", *DOCS.glob("*.md")]}
    with_output = [name for name, page in pages.items() if shows_output(page)]
    for name in sys.argv[1:] or with_output:
        page = pages[name]
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            text = refreshed(page)
            keep_pictures(text)
        page.write_text(text, "utf-8")
