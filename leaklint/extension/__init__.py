"""The IPython extension: loading, cell hooks, magics and settings."""
