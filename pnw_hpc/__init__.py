"""Error-free training of medical image classifiers with a Parallel Neural Web."""

__version__ = "0.1.0"
