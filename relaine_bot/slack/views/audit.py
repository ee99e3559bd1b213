"""Audit events, each as a short sentence."""

from relaine_bot.evidence import Event
from relaine_bot.slack.views.blocks import code, mention, when

# By kind, or by kind and reason.
_DEEDS = {
    "request": "asked",
    "propose": "drafted it",
    "decline": "made no proposal",
    "batch": "put it in a batch",
    "review approve": "*approved*",
    "review reject": "*rejected*",
    "explain": "gave a reason",
    "rule allow": "*allowed* it",
    "rule": "*denied* it",
    "claim": "claimed the approval",
    "execute": "reported the result",
    "inspect": "recorded findings",
    "expire": "let it expire",
    "withdraw by_requester": "*withdrew* it",
    "withdraw": "*withdrew* it",
    "supersede edited": "*edited* it",
    "resolve happened": "recorded that it *happened*",
    "resolve did_not_happen": "recorded that it *did not happen*",
    "restore": "restored it from a backup",
    "quarantine": "*quarantined* it",
    "refusal": "was *refused*",
    "custody_fault": "found a *custody fault*",
    "reminder": "reminded the approvers",
    "escalation": "escalated it",
    "late_result": "got a late result",
    "config": "changed the configuration",
    "token": "changed a token",
    "rotation": "rotated the keys",
    "restoration": "restored a backup",
    "recovery": "replaced the keys after a *loss*",
    "restore head_lost": "stopped it, since the log's head was lost",
    "acknowledgement": "*acknowledged* a custody fault",
}
# Steps that can end in more ways than their deed tells.
_WITH_STATUS = ("claim", "execute", "restore")
_ACTORS = {
    "relaine": "Relaine",
    "executor": "Relaine",
    "operator": "The operator",
    "stranger": "A caller with no known token",
    "quick": "The quick syntax",
    "form": "A form",
}


def event_line(event: Event) -> str:
    deed = _DEEDS.get(f"{event.kind} {event.reason}")
    details = [
        event.action if event.kind == "propose" else None,
        event.status if event.kind in _WITH_STATUS else None,
        event.setting if event.kind == "token" else None,
        None if deed else event.reason,
    ]
    sentence = f"{_actor(event.actor)} {deed or _DEEDS.get(event.kind) or code(event.kind)}"
    parts = [
        when(event.at),
        event.proposal_id and code(event.proposal_id),
        ": ".join([sentence, *map(code, filter(None, details))]),
        f"task #{int(event.task_id)}" if event.task_id else None,
    ]
    return "  ".join(filter(None, parts))


def _actor(actor: str) -> str:
    kind, _, name = actor.partition(":")
    if kind == "person":
        return mention(name)
    is_named = kind in ("agent", "model", "rule")
    return f"The {kind} {code(name)}" if is_named else _ACTORS.get(name, code(actor))
