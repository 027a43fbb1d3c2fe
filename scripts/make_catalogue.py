"""Write pnw_hpc/data/catalogue.json from medmnist.INFO.

pip install --no-deps medmnist
python scripts/make_catalogue.py
"""

import ast
import json
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

CATALOGUE = Path(__file__).parents[1] / "pnw_hpc" / "data" / "catalogue.json"


def read_info() -> Any:
    """medmnist.INFO, parsed from its source: an import would print, and create ~/.medmnist."""
    module = ast.parse(distribution("medmnist").locate_file("medmnist/info.py").read_text())
    assignments = {ast.unparse(node.targets[0]): node.value for node in module.body if isinstance(node, ast.Assign)}
    return ast.literal_eval(assignments["INFO"])


def describe(flag: str, info: dict[str, Any]) -> dict[str, Any]:
    suffixes = [key.removeprefix("url") for key in info if key.startswith("url")]  # "", "_64", ...
    return {
        "files": {
            suffix[1:] or "28": {
                "name": f"{flag}{suffix}.npz",
                "url": info[f"url{suffix}"],
                "md5": info[f"MD5{suffix}"],
            }
            for suffix in suffixes
        },
        "labels": [info["label"][str(label)] for label in range(len(info["label"]))],
        "multi_label": info["task"].startswith("multi-label"),
        "samples": info["n_samples"],
        "channels": info["n_channels"],
        "licence": info["license"],
    }


if __name__ == "__main__":
    entries = {flag: describe(flag, info) for flag, info in read_info().items()}
    CATALOGUE.write_text(json.dumps(entries, indent=2) + "\n")
