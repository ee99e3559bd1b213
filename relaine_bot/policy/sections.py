"""What the file may hold. Each complaint here ends with the fix."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from relaine_bot.actions.declaration import ActionConfig
from relaine_bot.domain.purchases import Budget
from relaine_bot.domain.spelling import ACTION_NAME_PATTERN, EVERYONE, Channel, People, glob_matches
from relaine_bot.evidence.canonical import Record
from relaine_bot.policy.rules import Rule


def _action_name(name: str, given: ValidationInfo) -> str:
    if not re.fullmatch(ACTION_NAME_PATTERN, name):
        raise ValueError("Name an action with unaccented letters, digits and _ . : / - only")
    if name.casefold() in (given.context or ()):
        raise ValueError("That action is built in. Choose another name")
    return name


class WorkspaceConfig(Record):
    approvals_channel: Channel | None = None
    audit_channel: Channel | None = None
    auditors: tuple[People, ...] = ()

    @model_validator(mode="after")
    def _names_its_auditors(self) -> Self:
        if EVERYONE in self.auditors:
            raise ValueError('Auditors see private channels too, so name them rather than writing "*"')
        return self


class Config(Record):
    workspace: WorkspaceConfig = WorkspaceConfig()
    rules: tuple[Rule, ...] = ()
    actions: dict[Annotated[str, AfterValidator(_action_name)], ActionConfig] = Field(default_factory=dict)
    budgets: tuple[Budget, ...] = ()

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if len({name.casefold() for name in self.actions}) < len(self.actions):
            raise ValueError("Two actions differ only in letter case. Rename one")
        for budget in self.budgets:
            for name, action in self.actions.items():
                is_covered = glob_matches(budget.action, name)
                if is_covered and action.cost and action.cost.currency != budget.limit.currency:
                    raise ValueError(
                        f'actions.{name} has cost = "{action.cost}", but its budget has '
                        f'limit = "{budget.limit}". Use one currency for both'
                    )
        return self

    @property
    def people(self) -> list[str]:
        """Every user id and user group that it names."""
        ruled = (name for rule in self.rules for name in (*rule.approvers, *rule.escalate_to))
        return [name for name in dict.fromkeys((*self.workspace.auditors, *ruled)) if name != EVERYONE]
