"""R's answers and the data that they were computed on; README.md defines every field."""

import json
from pathlib import Path

import pandas as pd

HERE = Path(__file__).parent


def table(name):
    return pd.read_csv(HERE / "data" / f"{name}.csv")


def cases(kind):
    return json.loads((HERE / f"{kind}.json").read_text())["cases"]
