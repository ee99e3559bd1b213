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


def test_an_argument_has_one_pair_of_brackets_and_no_python_type(relaine):  # noqa: F811
    for command in ("export", "verify", "audit", "acknowledge", "eval", "rules test", "mcp", "demo"):
        shown = relaine(*command.split(), "--help").out
        assert "[[" not in shown and "str>" not in shown and "<list" not in shown


def test_a_recovery_that_finds_nothing_points_to_the_demo(relaine, tmp_path, monkeypatch):  # noqa: F811
    """The demo's own errors advise `relaine keys recover`."""
    monkeypatch.setenv("RELAINE_DATA_DIR", str(tmp_path))
    finished = relaine("keys", "recover")
    assert finished.code == 2 and "--demo" in finished.err


def test_the_way_to_lift_a_demos_pause_names_the_demo(relaine, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("RELAINE_DATA_DIR", str(tmp_path / "demo"))
    assert relaine("agent", "add", "writer").code == 0
    monkeypatch.setenv("RELAINE_DATA_DIR", str(tmp_path))
    assert "To lift it: relaine resume '*' --demo\n" in relaine("pause", "--demo").out
    assert "Try: relaine agent list --demo\n" in relaine("pause", "--agent", "wrtier", "--demo").err
    assert relaine("backup", "-o", backup := str(tmp_path / "backup.db"), "--demo").code == 0
    assert "relaine resume '*' --demo\n" in relaine("restore", backup, "--demo").out
