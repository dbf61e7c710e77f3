import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

import ridgesim
from ridgesim.config.axes import kinds
from ridgesim.config.document import Node
from ridgesim.model.kind import Kind

INPUTS = Path(__file__).with_name("inputs")
PLAIN = pd.read_csv(INPUTS / "plain.csv")


def read(kind, file, **keys):
    """Return the object that a config's entry stands for."""
    [(found, _)] = kinds(Node({"kind": kind, "file": file} | keys), Kind).make()
    return found


def refusal(kind, file, **keys):
    with pytest.raises(ridgesim.InputError) as caught:
        read(kind, file, **keys)
    return str(caught.value)


def offers(message):
    """Return each whole line of config that a message offers."""
    return [YAML(typ="safe").load(line) for line in re.findall(r"`(\w+: .*?)`", message)]


def holds(data, table=PLAIN):
    """Assert that `data` has the numbers of this table, whose last column is the target."""
    np.testing.assert_array_equal(np.column_stack([data.features, data.target]), table)


def written(text, name="f.csv"):
    Path(name).write_text(text, "utf-8")
    return name
