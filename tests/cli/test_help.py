"""What the command says of itself."""

import tomllib
from pathlib import Path

from tests.support.command import relaine  # noqa: F401


def test_it_tells_its_version(relaine):  # noqa: F811
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    finished = relaine("--version")
    assert (finished.code, finished.out) == (0, f"relaine {project['version']}\n")


def test_a_switch_is_not_shown_as_taking_a_value(relaine):  # noqa: F811
    for command in ([], ["demo"], ["rules", "test"]):
        shown = relaine(*command, "--help").out
        assert "--help" in shown and "bool" not in shown
