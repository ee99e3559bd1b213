"""A tool's name as an action's."""

import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from relaine_bot.client.tool_calls import action_name, checked_prefix
from relaine_bot.domain.spelling import ACTION_NAME_PATTERN
from relaine_bot.errors import SettingsError


@given(st.sampled_from(["", "files."]), st.text())
@example("", "send\n")
@example("", "-send")
@example("", "\ud800")
@example("files.", "a" * 128)
def test_any_tool_has_a_valid_name_of_its_own(prefix, tool):
    name = action_name(prefix, tool)
    assert re.fullmatch(ACTION_NAME_PATTERN, name) and name.startswith(prefix)
    assert len({name, action_name(prefix, tool + " "), action_name(prefix, tool + "é")}) == 3


@pytest.mark.parametrize(
    ("typed", "prefix"), [("", ""), (" git\r", "git."), ("git.", "git."), ("git_", "git_")]
)
def test_a_prefix_ends_in_one_separator(typed, prefix):
    assert checked_prefix(typed) == prefix


@pytest.mark.parametrize("typed", ["my files", "“git”", ".git", "a" * 41])
def test_a_prefix_that_no_rule_could_name_is_refused(typed):
    with pytest.raises(SettingsError, match="A prefix has"):
        checked_prefix(typed)
