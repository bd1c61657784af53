"""Results that don't depend on Bisector, kept between runs. Delete the folder to measure them again."""

import json
import os
from pathlib import Path

FOLDER = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "bisector" / "benchmarks"


def cached(name, measure):
    path = FOLDER / f"{name.replace(':', '_')}.json"
    if not path.exists():
        result = json.dumps(measure())
        FOLDER.mkdir(parents=True, exist_ok=True)
        path.write_text(result)
    return json.loads(path.read_text())
