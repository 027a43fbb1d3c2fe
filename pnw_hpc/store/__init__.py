"""The HDF5 model file and its certificate. docs/model-file.md describes the format."""
