"""Pure functions: state in, blocks out."""
