import subprocess

from hypothesis import given
from hypothesis import strategies as st

from ridgesim.common.lines import columns_of, shell_command, wrapped

WORDS = st.lists(st.text("ab漢/'$,. ", min_size=1, max_size=150), min_size=1, max_size=5)


@given(WORDS)
def test_wrapping_fits_and_loses_nothing_but_spaces(words):
    text = " ".join(words)
    lines = wrapped(text, indent="  ").splitlines()
    assert all(len(line) + line.count("漢") <= 80 for line in lines)
    assert "".join("".join(lines).split()) == "".join(text.split())


def test_lines_end_between_clauses_and_never_inside_an_equation():
    assert wrapped(f"{'x' * 60}; did you mean 'a longer name'?").endswith(
        "\ndid you mean 'a longer name'?"
    )
    assert wrapped(f"{'x' * 75} n = 500").endswith("\nn = 500")


@given(WORDS)
def test_a_shell_reads_a_folded_command_as_the_same_words(words):
    command = shell_command("printf", r"%s\n", *words)
    assert max(map(columns_of, command.splitlines())) <= 80
    assert subprocess.check_output(["sh", "-c", command], text=True).splitlines() == words


def test_a_line_of_config_in_backticks_is_kept_whole():
    lines = wrapped(f"{'x' * 60}, so add `drop: [age, sex]` or `one_hot: [sex]`").splitlines()
    assert any("`drop: [age, sex]`" in line for line in lines)
    assert all(line.count("`") % 2 == 0 for line in lines)
