"""Rules, actions and budgets as one value: parsed once, never changed, and swapped whole."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

from cachetools import FIFOCache
from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from relaine_bot.actions.config import ActionConfig
from relaine_bot.actions.enrolment import ENROL
from relaine_bot.actions.mistakes import Misfit
from relaine_bot.actions.protocol import Action
from relaine_bot.actions.questions import ASK
from relaine_bot.actions.runners import declare
from relaine_bot.actions.surroundings import Surroundings
from relaine_bot.actions.undeclared import Stated, UndeclaredAction
from relaine_bot.actions.usage import check_apart
from relaine_bot.actions.webhooks import Webhook, WebhookConfig
from relaine_bot.domain import EVERYONE, ActionSpec, Budget, Snapshot, glob_matches, is_person_id
from relaine_bot.domain.people import is_group
from relaine_bot.domain.spelling import ACTION_NAME_PATTERN, Channel, People
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import Label, Record
from relaine_bot.evidence.canonical import canonical
from relaine_bot.policy import conditions
from relaine_bot.policy.privacy import Hiding, PrivacyConfig, names_read
from relaine_bot.policy.rules import DENY_THE_REST, Groups, Question, Rule, Ruling, decide
from relaine_bot.wording import languages


def _action_name(name: str, given: ValidationInfo) -> str:
    if not re.fullmatch(ACTION_NAME_PATTERN, name):
        raise ValueError("Name an action with unaccented letters, digits and _ . : / - only")
    if name.casefold() in (given.context or ()):
        raise ValueError("That action is built in. Choose another name")
    return name


def _language(code: str) -> str:
    if code not in languages():
        raise ValueError(f"Choose a language that Relaine speaks: {', '.join(languages())}")
    return code


class WorkspaceConfig(Record):
    approvals_channel: Channel | None = None
    audit_channel: Channel | None = None
    auditors: tuple[People, ...] = ()
    operators: tuple[People, ...] | None = None
    language: Annotated[str, AfterValidator(_language)] | None = None

    @model_validator(mode="after")
    def _names_its_people(self) -> Self:
        if EVERYONE in self.auditors:
            raise Misfit(
                'Auditors see private channels too, so name them rather than writing "*"', "auditors"
            )
        if EVERYONE in (self.operators or ()):
            raise Misfit('Operators can lift any pause, so name them rather than writing "*"', "operators")
        return self


class Config(Record):
    workspace: WorkspaceConfig = WorkspaceConfig()
    rules: tuple[Rule, ...] = ()
    actions: dict[Annotated[str, AfterValidator(_action_name)], ActionConfig] = Field(default_factory=dict)
    budgets: tuple[Budget, ...] = ()
    privacy: PrivacyConfig | None = None
    webhooks: tuple[WebhookConfig, ...] | None = None

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        spellings: dict[str, str] = {}
        for name in self.actions:
            if spellings.setdefault(name.casefold(), name) != name:
                raise Misfit("Two actions differ only in letter case. Rename one", "actions", name)
        check_apart({name: action.usage or () for name, action in self.actions.items()})
        for budget in self.budgets:
            for name, action in self.actions.items():
                is_covered = glob_matches(budget.action, name)
                if is_covered and action.cost and action.cost.currency != budget.limit.currency:
                    found = f'has cost = "{action.cost}", but its budget has limit = "{budget.limit}"'
                    raise Misfit(
                        f"actions.{name} {found}. Use one currency for both", "actions", name, "cost"
                    )
        return self

    @model_validator(mode="after")
    def _reads_nothing_hidden(self) -> Self:
        declared = {
            name: Hiding(self.privacy, ActionSpec(name, name, it.params)) for name, it in self.actions.items()
        }
        for name, action in self.actions.items():
            for hidden in filter(declared[name].hides, action.subject):
                found = f"actions.{name} has {hidden} in its subject, which is hidden"
                raise Misfit(f"{found}. Name another", "actions", name, "subject")
        for number, rule in enumerate(self.rules, 1):
            hidings = [
                Hiding(self.privacy),
                *(declared[it] for it in declared if glob_matches(rule.action, it)),
            ]
            for name in names_read(rule.when or ""):
                if any(hiding.hides(name) for hiding in hidings):
                    found = f"rules[{number}].when reads {name}, which is hidden"
                    raise Misfit(f"{found}. No rule can read it", "rules", number - 1, "when")
            for name in rule.grant.same if rule.grant else ():
                if any(hiding.hides(name) for hiding in hidings):
                    found = f"rules[{number}].grant has {name} in same, which is hidden"
                    raise Misfit(f"{found}. Name another", "rules", number - 1, "grant")
        return self

    @model_validator(mode="after")
    def _names_each_webhook_once(self) -> Self:
        names = [webhook.name for webhook in self.webhooks or ()]
        for place, name in enumerate(names):
            if (first := names.index(name)) < place:
                found = f"webhooks[{place + 1}] has the url of webhooks[{first + 1}]"
                raise Misfit(f"{found}. Give one of them the events of both", "webhooks", place, "url")
        return self

    @model_validator(mode="after")
    def _asks_one_answer(self) -> Self:
        """A wider rule keeps these keys for its calls. In one for questions alone they would mislead."""
        if ASK.spec.name in map(str.casefold, self.actions):
            return self
        for place, rule in enumerate(self.rules):
            is_barred = "self_approval" in rule.model_fields_set and not rule.self_approval
            if rule.action.casefold() == ASK.spec.name and (rule.quorum > 1 or is_barred or rule.passkey):
                key = "quorum" if rule.quorum > 1 else "self_approval" if is_barred else "passkey"
                found = "A question takes one answer, from any of the rule's approvers"
                raise Misfit(f"{found}, so remove {key}", "rules", place, key)
        return self

    @property
    def people(self) -> list[str]:
        """Every user id and user group that it names."""
        ruled = (name for rule in self.rules for name in (*rule.approvers, *rule.escalate_to))
        asking = (name for name in self.requesters() if is_group(name) or is_person_id(name))
        named = dict.fromkeys((*self.workspace.auditors, *(self.workspace.operators or ()), *ruled, *asking))
        return [name for name in named if name != EVERYONE]

    @property
    def card_channels(self) -> list[str]:
        """Every channel that it sends cards to."""
        named = (self.workspace.approvals_channel, *(rule.channel for rule in self.rules))
        return [name for name in dict.fromkeys(named) if name]

    def requesters(self, action: str | None = None) -> list[str]:
        """Those whom its rules name as requesters, of this action or of any."""
        rules = (it for it in self.rules if it.requesters and (not action or glob_matches(it.action, action)))
        return [name for rule in rules for name in rule.requesters or ()]


class Rulebook:
    def __init__(
        self,
        config: Config,
        built_in: Mapping[Action, Rule],
        environment: Mapping[str, str],
        folder: Path = Path(),
    ) -> None:
        """Each built-in action comes with the rule for when none matches. `environment` gives `${NAME}`."""
        around = Surroundings(environment, folder)
        declared = (declare(name, action, around) for name, action in config.actions.items())
        self.config = config
        self.actions = {action.spec.name.casefold(): action for action in (*built_in, *declared)}
        self.specs = {action.spec.name: action.spec for action in self.actions.values()}
        self.webhooks = {it.name: Webhook(it, around) for it in config.webhooks or ()}
        self.subscriptions = {it.name: it.events for it in config.webhooks or ()}
        # The numbers of the rules whose conditions have failed, until the operator has been told.
        self.failing: set[int] = set()
        # As Slack last gave them. `Access.learn_groups` asks again before anything is decided by them.
        self.groups: Groups = None
        self._hidings = {name: Hiding(config.privacy, it.spec) for name, it in self.actions.items()}
        self._hiding = Hiding(config.privacy)
        self._defaults = {action.spec.name: rule for action, rule in built_in.items()}
        if signing := {name for rule in config.rules if rule.passkey for name in rule.approvers}:
            enrolling = Rule(action=ENROL.spec.name, approvers=tuple(sorted(signing)), passkey=True)
            self._defaults[enrolling.action] = enrolling
        self._rulings: FIFOCache[tuple[str, bool], tuple[Snapshot, Ruling]] = FIFOCache(128)

    @cached_property
    def meaning(self) -> bytes:
        """What the log keeps of it. Headers and `env` may hold secrets, so it has their names and a hash."""
        meaning = self.config.to_json()
        for name, action in meaning["actions"].items():
            action |= {"headers": sorted(action["headers"]), "definition": self.action(name).definition}
            if "env" in action:
                action["env"] = sorted(action["env"])
        defaults = dict.fromkeys((*self._defaults.values(), DENY_THE_REST))
        return canonical(meaning | {"defaults": [rule.to_json() for rule in defaults]}, deepest=128)

    @cached_property
    def hash(self) -> str:
        return Label.RULEBOOK.digest(self.meaning)

    def action(self, name: str, stated: Stated | None = None) -> Action:
        """By name in any letter case. One that is not declared is an agent's own call."""
        action = self.actions.get(name.casefold())
        if action and stated and (stated.cost or stated.subject):
            raise InvalidInput(f"The operator sets the terms of {name}. Leave out cost and subject.")
        return action or (ENROL if name == ENROL.spec.name else UndeclaredAction(name, stated or Stated()))

    @cached_property
    def has_agent_run_actions(self) -> bool:
        return any(action.runner == "agent" for action in self.actions.values())

    def hiding(self, action: str) -> Hiding:
        return self._hidings.get(action.casefold(), self._hiding)

    async def prepare(self, asked: Question) -> None:
        """Keeps a slow condition off the event loop and out of the write lock, where `decide` is called."""
        for rule in self.config.rules:
            if rule.when and glob_matches(rule.action, asked.action):
                await conditions.prepare(rule.when, asked.variables)

    def learn(self, groups: Groups) -> None:
        if groups is not self.groups:
            self.groups = groups
            self._rulings.clear()

    def may_ask_for(self, action: str, asker: str) -> bool:
        """Whether some call of it could get past the rules, whichever way their conditions go."""
        for rule in self.config.rules:
            is_theirs = glob_matches(rule.action, action) and rule.is_for(asker, self.groups)
            # A person brings no parcel.
            is_open = rule.effect != "deny" and not rule.custody
            if is_theirs and (is_open or not rule.when):
                return is_open
        return self._defaults.get(action, DENY_THE_REST).effect != "deny"

    def decide(self, asked: Question) -> Ruling:
        ruling = decide(self.config.rules, asked, self._defaults.get(asked.action), self.groups)
        if ruling.failure and ruling.number:
            self.failing.add(ruling.number)
        return ruling

    def decide_again(self, call: Snapshot, *, needs_person: bool = False) -> Ruling:
        """One click asks several times. A snapshot never changes, so the same object gets the same answer."""
        needs_person = needs_person or call.needs_person
        known, ruling = self._rulings.get((call.proposal_id, needs_person), (None, None))
        if ruling is None or known is not call:
            ruling = self.decide(Question.about(call, needs_person=needs_person))
            self._rulings[call.proposal_id, needs_person] = call, ruling
        return ruling
