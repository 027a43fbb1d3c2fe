"""Spread a run over MPI ranks, and keep it in a folder from which it can resume."""
