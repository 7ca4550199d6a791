import pandas as pd
import pytest


@pytest.fixture
def data():
    return pd.DataFrame(
        {
            "time": [5.0, 8, 12, 3, 9, 7],
            "status": [1, 0, 1, 1, 0, 1],
            "x": [100, 20, 30, 120, 50, 60],
            "z": [0.5, 1.5, 2.5, 0.25, 4.0, 1.0],
            "g": list("bacabc"),
        },
        index=list("uvwxyz"),
    )
