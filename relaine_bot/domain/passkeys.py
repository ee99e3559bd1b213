"""Who holds which passkey. Each is a setting in the audit log, and has no row that could be edited."""

from collections.abc import Mapping

from relaine_bot.domain.proposal import Proposal
from relaine_bot.evidence import Link
from relaine_bot.evidence.keys import EnrolledPasskey, held_keys_in
from relaine_bot.evidence.passkeys import Passkey

# The name under which a vote keeps its assertion.
PASSKEY = "passkey"
# In a vote on an enrolment: too few of its approvers held a passkey for one to be asked of this person.
TOO_FEW_PASSKEYS = "too_few_passkeys"

Settings = Mapping[str, str | None]


def passkeys_in(settings: Settings, person: str = "") -> list[EnrolledPasskey]:
    """Those that are enrolled and not removed, oldest first: one person's, or everyone's."""
    theirs = {name: value for name, value in settings.items() if not person or f":{person}:" in name}
    return [key for key in held_keys_in(theirs) if isinstance(key, EnrolledPasskey) and not key.is_revoked]


def is_enrolled(key: Passkey, settings: Settings) -> bool:
    return any(held.key == key for held in passkeys_in(settings, key.person))


def key_of(vote: Link) -> Passkey | None:
    """The passkey that a vote says it was signed with."""
    try:
        return Passkey.model_validate(vote.statement[PASSKEY]["key"])
    except (KeyError, TypeError, ValueError):
        return None


def signers(proposal: Proposal, settings: Settings | None = None) -> set[str]:
    """Those whose approval meets `passkey = true`. Given the settings, a removed key's does not."""

    def counts(vote: Link) -> bool:
        if key := key_of(vote):
            return settings is None or is_enrolled(key, settings)
        return proposal.snapshot.is_enrolment and TOO_FEW_PASSKEYS in vote.statement

    return {vote.actor.id for vote in proposal.approvals if counts(vote)}
