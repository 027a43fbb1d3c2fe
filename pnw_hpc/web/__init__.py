"""The Parallel Neural Web: its architecture, loads, vote and repair."""
