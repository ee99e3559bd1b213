"""Who asked, who edited which values, who voted how, and under which rule.

It is worked out here from signed steps. Slack, the terminal, the API and the exports only draw it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from relaine_bot.domain import Proposal, Snapshot, Status
from relaine_bot.domain.passkeys import PASSKEY
from relaine_bot.evidence import Event, JsonObject, Link, Step
from relaine_bot.evidence.exact import changed_names
from relaine_bot.wording import N_, _
from relaine_bot.wording.retelling import retold

# By parameter: its value `before` and `after`. A side on which it is absent is left out.
Changes = dict[str, JsonObject]

# By kind, or by kind and reason.
_VERBS = {
    "request": N_("asked"),
    "propose": N_("drafted it"),
    "decline": N_("made no proposal"),
    "batch": N_("put it in a batch"),
    "review approve": "approved",
    "review reject": "rejected",
    "answer answer": "answered",
    "answer decline": N_("declined to answer"),
    "explain": N_("gave a reason"),
    "rule allow": N_("allowed it"),
    "rule": N_("denied it"),
    "grant": N_("gave a grant for similar calls"),
    "grant_end revoked": N_("revoked its grant"),
    "grant_end": N_("ended its grant"),
    "claim": N_("claimed the approval"),
    "claim retried": N_("claimed the approval again, since nothing had been sent"),
    "execute": N_("reported the result"),
    "execute not_sent": N_("could not reach the provider"),
    "inspect": N_("recorded findings"),
    "inspect late_success": N_("reported afterwards that it did happen"),
    "inspect late_failure": N_("reported afterwards that it failed"),
    "expire": N_("let it expire"),
    "withdraw by_requester": N_("withdrew it"),
    "withdraw": N_("withdrew it"),
    "supersede edited": N_("edited it"),
    "resolve happened": N_("recorded that it happened"),
    "resolve did_not_happen": N_("recorded that it did not happen"),
    "restore": N_("restored it from a backup"),
    "quarantine": N_("quarantined it"),
    "erase on_request": N_("erased its words"),
    "erase": N_("erased its words"),
    "refusal": N_("was refused"),
    "custody_fault": N_("found a custody fault"),
    "parcel_fault": N_("reported a broken parcel"),
    "reminder": N_("reminded the approvers"),
    "escalation": N_("escalated it"),
    "late_result": N_("got a late result"),
    "config": N_("changed the configuration"),
    "token": N_("changed a token"),
    "key": N_("revoked a key"),
    "key added": N_("recorded a key"),
    "key revoked": N_("revoked a key"),
    "rotation": N_("rotated the keys"),
    "restoration": N_("restored a backup"),
    "recovery": N_("replaced the keys after a loss"),
    "restore head_lost": N_("stopped it, since the log's head was lost"),
    "acknowledgement": N_("acknowledged a custody fault"),
    "pause": N_("paused calls"),
    "resume": N_("resumed calls"),
}
# The steps by which someone asked, edited or decided. The rest follow from these.
TELLING = (Step.REQUEST, Step.SUPERSEDE, Step.REVIEW, Step.ANSWER, Step.RULE, Step.WITHDRAW, Step.RESOLVE)


@dataclass(frozen=True)
class Deed:
    """One signed step, as one reader may know it."""

    proposal: Proposal
    link: Link
    # What it was decided under: the rule's name, and for an auditor a colon and its text.
    rule: str | None = None
    # What replaced the proposal, where it was edited and the reader may see both.
    edit: Proposal | None = None

    @property
    def verb(self) -> str:
        request, said = self.proposal.request, self.link.statement
        if self.link.step is Step.REQUEST and (request.supersedes or request.renews):
            return N_("submitted an edit") if request.supersedes else N_("proposed it again")
        return _verb(self.link.step, said.get("reason") or said.get("decision"))

    @property
    def changes(self) -> Changes | None:
        if self.link.step is Step.SUPERSEDE and self.edit and self._has_both_sides:
            return changes_between(self.proposal.snapshot.params, self.edit.snapshot.params)
        return None

    @property
    def written_rule(self) -> str | None:
        """None where it would add nothing to the rule's name, which `detail` gives."""
        return self.rule if ":" in (self.rule or "") else None

    def detail(self, reference: Callable[[str], str] = str, person: Callable[[str], str] = str) -> list[str]:
        """The pieces of a sentence, with nobody's words in them. The arguments draw ids."""
        request, said = self.proposal.request, self.link.statement
        match self.link.step:
            case Step.REQUEST if earlier := request.supersedes or request.renews:
                sentence = N_("It replaces {it}.") if request.supersedes else N_("It follows {it}.")
                return _around(sentence, reference(earlier))
            case Step.REQUEST if named := self.proposal.on_behalf_of:
                return _around(N_("It is for {it}, says the agent."), person(named))
            case Step.SUPERSEDE:
                withheld = [] if self._has_both_sides else [" " + _("What changed cannot be shown here.")]
                return (
                    _around(N_("Replaced by {it}, which starts with no votes."), reference(said["by"]))
                    + withheld
                )
            case Step.RULE if "grant" in said:
                sentence = N_("It is use {use} of a grant that {it} gave.")
                return _around(sentence, person(said["giver"]), use=said["use"])
            case Step.REVIEW | Step.ANSWER | Step.RULE:
                told = ", ".join(filter(None, [self._tally, self._stake, self._passkey, self._under]))
                return [f"{told[0].upper()}{told[1:]}."] if told else []
        return []

    @property
    def _has_both_sides(self) -> bool:
        return bool(self.edit and self.edit.frozen and not (self.edit.is_erased or self.proposal.is_erased))

    @property
    def _tally(self) -> str | None:
        said = self.link.statement
        if said["decision"] != "approve":
            return None
        is_alone = self._stake and self.link.status == Status.APPROVED and len(said["voters"]) == 1
        return (
            _("alone")
            if is_alone
            else _("approval {votes} of {quorum}", votes=len(said["voters"]), quorum=said["quorum"])
        )

    @property
    def _stake(self) -> str | None:
        """So that one person's act is never read as two people's check."""
        proposal, voter = self.proposal, self.link.actor.id
        if self.link.step not in (Step.REVIEW, Step.ANSWER) or voter not in proposal.snapshot.askers:
            return None
        if voter == proposal.first.actor.id and (proposal.request.supersedes or proposal.request.renews):
            return _("on their own edit") if proposal.request.supersedes else _("on their own renewal")
        return _("on their own request") if voter == proposal.requester.id else _("as one of its requesters")

    @property
    def _passkey(self) -> str | None:
        return _("with a passkey") if PASSKEY in self.link.statement else None

    @property
    def _under(self) -> str | None:
        return self.rule and _("under {rule}", rule=rule_name(self.rule).lower())


class Logged(NamedTuple):
    event: Event
    # None for an event with no link, and for one whose proposal does not verify.
    deed: Deed | None

    @property
    def verb(self) -> str:
        return self.deed.verb if self.deed else _verb(self.event.kind, self.event.reason)

    @property
    def verb_tells_reason(self) -> bool:
        return f"{self.event.kind} {self.event.reason}" in _VERBS

    def fields(self) -> JsonObject:
        """For a row: the event's own, and after them what its deed adds."""
        deed = self.deed
        return self.event._asdict() | {
            "deed": self.verb,
            "detail": ("".join(deed.detail()) or None) if deed else None,
            # Only its snapshot says whose an edit is, and a request's own step comes before that.
            "requester": str(deed.proposal.requester) if deed and deed.link.position > 1 else None,
            "changes": deed and deed.changes,
            "rule": deed and deed.rule,
        }


def changes_between(old: JsonObject, new: JsonObject) -> Changes:
    sides = {"before": old, "after": new}
    return {
        name: {side: params[name] for side, params in sides.items() if name in params}
        for name in changed_names(old, new)
    }


def effect_of(snapshot: Snapshot) -> Changes:
    """Every parameter, with the value that it would take the place of. A purchase has none of those."""
    before = snapshot.before if snapshot.is_built_in else {}
    return {
        name: ({"before": before[name]} if name in before else {}) | {"after": value}
        for name, value in snapshot.params.items()
    }


def rule_name(rule: str) -> str:
    """Without its text, in the language being spoken."""
    name = rule.partition(":")[0]
    if name.startswith("Rule "):
        return _("Rule {number}", number=name.removeprefix("Rule "))
    return _("The default rule") if name.startswith("The default") else retold(name)


def _around(sentence: str, piece: str, **values: object) -> list[str]:
    """The piece is kept apart, since a page has drawn it as HTML already."""
    before, after = _(sentence, it="\0", **values).split("\0")
    return [before, piece, after]


def _verb(kind: str, reason: str | None) -> str:
    return (
        _VERBS.get(f"{kind} {reason}") or _VERBS.get(kind) or N_("did something that Relaine has no word for")
    )
