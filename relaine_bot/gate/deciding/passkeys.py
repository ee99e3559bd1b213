"""What the passkey page needs of the gate: what to make or sign, and then taking it.

`origin` is the scheme, host and port of the page, with no path. A `credential` is the JSON of what the
browser gave back, with its bytes in base64url. That the person is who the actor says is the caller's to
know, from the link that a click in Slack gave them.
"""

from collections.abc import Collection
from contextlib import suppress

from relaine_bot.actions.enrolment import ENROL, params_of
from relaine_bot.domain import Proposal, Reader, Refusal, Refused, is_batch_id
from relaine_bot.domain.passkeys import Settings, passkeys_in, signers
from relaine_bot.evidence import Actor, JsonObject, Label
from relaine_bot.evidence.passkeys import Assertion, Passkey, challenge, relying_party
from relaine_bot.gate.access import Access
from relaine_bot.gate.asking.freezing import Draft
from relaine_bot.gate.asking.people import Intake
from relaine_bot.gate.clicks import Click, Clicks, require_pending, require_words
from relaine_bot.gate.deciding.votes import Votes
from relaine_bot.ledger import Ledger, Transaction, passkeys
from relaine_bot.wording import _

_TIMEOUT_MILLISECONDS = 120_000
# EdDSA, ES256 and RS256.
_ALGORITHMS = (-8, -7, -257)


class Passkeys:
    """Each coroutine raises `Refused`, which has then been recorded."""

    def __init__(self, ledger: Ledger, access: Access, clicks: Clicks, intake: Intake, votes: Votes) -> None:
        self._ledger = ledger
        self._access = access
        self._clicks = clicks
        self._intake = intake
        self._votes = votes

    def of(self, person: str, origin: str | None = None) -> list[Passkey]:
        """Those that are enrolled for them, or only those that work at this origin."""
        keys = passkeys_in(self._settings, person)
        return [held.key for held in keys if origin in (None, held.origin)]

    def creation_options(self, person: str, name: str, origin: str, nonce: bytes) -> JsonObject:
        """For `navigator.credentials.create()`. `nonce` is the link's own, and goes to `enrol` too."""
        from webauthn.helpers import bytes_to_base64url

        # An authenticator overwrites a passkey that has the same handle, so each enrolment has its own.
        handle = bytes.fromhex(Label.PASSKEY.digest(nonce))
        return {
            "challenge": bytes_to_base64url(nonce),
            "rp": {"id": relying_party(origin), "name": "Relaine"},
            "user": {"id": bytes_to_base64url(handle), "name": name, "displayName": name},
            "pubKeyCredParams": [{"type": "public-key", "alg": alg} for alg in _ALGORITHMS],
            "excludeCredentials": self._named(person, origin),
            "authenticatorSelection": {"residentKey": "preferred", "userVerification": "required"},
            "attestation": "none",
            "timeout": _TIMEOUT_MILLISECONDS,
        }

    async def enrol(self, actor: Actor, origin: str, nonce: bytes, credential: JsonObject) -> Proposal:
        """Proposes it: a rule may deny it, or someone else must approve. Also raises `InvalidInput`.

        The page should show its `snapshot.params["code"]`, which the approver will ask the person for.
        """
        async with self._clicks.recorded(Click(actor)):
            key = _registered(actor.id, origin, nonce, credential)
            enrolled = self._ledger.writer.verified.trust.with_held(self._settings).passkeys
            if any(key.credential_id == other.credential_id for other in enrolled):
                raise Refused(
                    Refusal.BAD_PASSKEY, _("That passkey has been enrolled before. Make a new one.")
                )
            async with (click := Click(actor)).in_time():
                channel = await self._access.approvals_channel()
        draft = Draft(
            ENROL.spec.name, params_of(key), "", Reader(kind="form"), actor, channel, is_enrolment=True
        )
        return await self._intake.submit(click, draft)

    async def to_sign(self, click: Click, left_out: Collection[str]) -> list[Proposal]:
        """For a click on Approve: the calls for which to hand out a link rather than vote.

        Whoever could not approve a call even with a passkey is refused: here, or in a batch by their vote.
        """
        if not any(rule.passkey for rule in self._ledger.rulebook.config.rules):
            return []
        if not (click.reference and is_batch_id(click.reference.id)):
            async with self._clicks.admitted(click) as seen:
                return [seen] if await self._is_to_sign(click, seen) else []
        calls = []
        async with self._clicks.admitted_to_batch(click) as bundle:
            for member in bundle.pending:
                with suppress(Refused):
                    if member.id not in left_out and await self._is_to_sign(click, member):
                        calls.append(member)
        return calls

    async def to_show(self, click: Click) -> Proposal:
        """For a link that is only being opened. It changes nothing, so its refusal is not recorded."""
        seen = await self._clicks.seen(click)
        require_words(seen)
        require_pending(seen, self._ledger.clock())
        await self._clicks.require_decider(click, seen)
        self._require_uncounted(click, seen)
        return seen

    def request_options(self, person: str, fingerprint: str, origin: str) -> JsonObject:
        """For `navigator.credentials.get()`."""
        from webauthn.helpers import bytes_to_base64url

        return {
            "challenge": bytes_to_base64url(challenge(self._installation, fingerprint, person)),
            "rpId": relying_party(origin),
            "allowCredentials": self._named(person, origin),
            "userVerification": "required",
            "timeout": _TIMEOUT_MILLISECONDS,
        }

    async def approve(self, click: Click, origin: str, credential: JsonObject) -> Proposal:
        """A vote with every check of one in Slack. `click` is a new one, of that person on that snapshot."""
        async with self._clicks.recorded(click):
            fingerprint = click.reference.fingerprint if click.reference else ""
            signed = self._verified(click.actor.id, fingerprint, origin, credential)
        # Loading the library must not use up the time in which Slack is asked.
        return await self._votes.vote(Click(click.actor, click.reference), "approve", signed=signed)

    def removal_options(self, person: str, code: str, origin: str, nonce: bytes) -> JsonObject:
        return self.request_options(person, _removal(code, nonce), origin)

    async def remove(
        self, actor: Actor, code: str, origin: str, nonce: bytes, credential: JsonObject
    ) -> None:
        """One of their passkeys must sign, or stolen sessions could clear the way for new ones."""

        async def remove(tx: Transaction) -> None:
            if not any(held.code == code for held in passkeys_in(tx.memory.settings, actor.id)):
                raise Refused(Refusal.INVALID, _("That passkey has been removed already."))
            await passkeys.remove(tx, code, actor)

        async with self._clicks.recorded(Click(actor)):
            await self._access.member(actor)
            self._verified(actor.id, _removal(code, nonce), origin, credential)
            await self._ledger.write(remove)

    async def _is_to_sign(self, click: Click, seen: Proposal) -> bool:
        if is_needed := await self._votes.needs_passkey(click, seen):
            self._require_uncounted(click, seen)
        return is_needed

    def _require_uncounted(self, click: Click, seen: Proposal) -> None:
        """A second vote can still decide it, where the quorum has been lowered since the first."""
        rule, counted = self._access.deciders(seen).rule, signers(seen, self._settings)
        if rule and click.actor.id in counted and len(counted) < rule.quorum:
            raise Refused(Refusal.ALREADY_VOTED)

    def _verified(self, person: str, fingerprint: str, origin: str, credential: JsonObject) -> Assertion:
        key = next((it for it in self.of(person, origin) if it.credential_id == credential.get("id")), None)
        signed = key and Assertion.sent(key, credential)
        if not (signed and signed.approves(self._installation, fingerprint, person)):
            raise Refused(Refusal.BAD_PASSKEY)
        return signed

    @property
    def _settings(self) -> Settings:
        return self._ledger.memory.settings

    @property
    def _installation(self) -> str:
        return self._ledger.writer.verified.trust.installation

    def _named(self, person: str, origin: str) -> list[JsonObject]:
        return [{"type": "public-key", "id": key.credential_id} for key in self.of(person, origin)]


def _removal(code: str, nonce: bytes) -> str:
    """Takes a fingerprint's place in the challenge, and is no snapshot's."""
    return f"remove:{code}:{nonce.hex()}"


def _registered(person: str, origin: str, nonce: bytes, credential: JsonObject) -> Passkey:
    from webauthn import verify_registration_response
    from webauthn.helpers import (
        bytes_to_base64url,
        decode_credential_public_key,
        decoded_public_key_to_cryptography,
    )
    from webauthn.helpers.cose import COSEAlgorithmIdentifier

    try:
        made = verify_registration_response(
            credential=credential,
            expected_challenge=nonce,
            expected_rp_id=relying_party(origin),
            expected_origin=origin,
            require_user_verification=True,
            supported_pub_key_algs=list(map(COSEAlgorithmIdentifier, _ALGORITHMS)),
        )
        decoded_public_key_to_cryptography(decode_credential_public_key(made.credential_public_key))
        named, public = map(bytes_to_base64url, (made.credential_id, made.credential_public_key))
        return Passkey(person=person, origin=origin, credential_id=named, public_key=public)
    except Exception as error:  # The library lets its parsers' own errors through.
        raise Refused(Refusal.BAD_PASSKEY) from error
