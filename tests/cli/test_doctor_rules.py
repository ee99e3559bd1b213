"""What `relaine doctor` makes of a rule's condition."""

import pytest

from relaine_bot.cli.doctor.files import check_config
from relaine_bot.cli.doctor.findings import Findings
from relaine_bot.settings import Settings


@pytest.mark.parametrize(
    ("when", "status", "told"),
    [
        ("params.title.endswith('x')", "failed", "Write endsWith"),
        ("has(params.priorty)", "warning", "params.priorty, which is not declared. Did you mean priority?"),
        ("params.title.matches(string(params.description))", "warning", "takes a pattern from the call"),
        ("params.size() > 1 && params.title != 'params.titel'", "ok", "is valid"),
    ],
)
def test_a_misspelt_name_is_pointed_out(tmp_path, when, status, told):
    (tmp_path / "relaine.toml").write_text(f'[[rules]]\naction = "*_task"\nwhen = "{when}"\neffect = "deny"')
    check_config(Settings(), findings := Findings())
    *_, last = findings
    assert last.status == status and told in last.message
