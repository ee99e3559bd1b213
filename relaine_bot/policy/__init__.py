"""The rulebook, who may decide, and who may see. All of it is pure, bar reading the file."""
