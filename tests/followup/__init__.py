import json
from pathlib import Path

R = json.loads((Path(__file__).parents[1] / "reference/time.json").read_text())
