"""Data that others published. It is not part of the project, so tests that use it skip without it."""

import os
from pathlib import Path

import pytest


def public_data(name):
    folder = os.environ.get("RELAINE_PUBLIC_DATA")
    if not folder or not (Path(folder) / name).exists():
        pytest.skip(f"needs the public data {name}: set RELAINE_PUBLIC_DATA to its folder")
    return Path(folder) / name
