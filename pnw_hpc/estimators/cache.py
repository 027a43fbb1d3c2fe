"""Where an estimator keeps its training images' features, so that `learn` need not compute them again."""

import functools
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Any


class CacheFolder:
    """A private folder that is made on first use and goes with its owner. A copy or a pickle starts empty."""

    @functools.cached_property
    def path(self) -> Path:
        path = Path(tempfile.mkdtemp(prefix="pnw-"))
        weakref.finalize(self, shutil.rmtree, path, ignore_errors=True)
        return path

    def __getstate__(self) -> dict[str, Any]:
        return {}
