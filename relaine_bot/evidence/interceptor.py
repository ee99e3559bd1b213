"""The one place where a link is signed. An interceptor holds one role's key and no other."""

from relaine_bot.evidence.canonical import Label, canonical
from relaine_bot.evidence.exact import payload_bytes
from relaine_bot.evidence.keys import Signer
from relaine_bot.evidence.links import Envelope, HandOff, Link, Move, Sealed


class Interceptor:
    def __init__(self, signer: Signer) -> None:
        self._signer = signer

    def hand_on(self, verified: Envelope, move: Move, *, at: str, log_position: int) -> HandOff:
        """Sign `move` as the link that follows `verified`."""
        if move.step.role is not self._signer.role:
            raise RuntimeError(f"The {self._signer.role} key may not sign a {move.step} link.")
        payload, last = payload_bytes(move.payload), verified.last
        link = Link(
            proposal_id=verified.proposal_id,
            position=len(verified.hand_offs) + 1,
            log_position=log_position,
            step=move.step,
            actor=move.actor,
            at=at,
            input_hash=last.link.output_hash if last else None,
            output_hash=move.step.hash_payload(payload),
            status=str(move.status),
            statement=move.statement,
            previous=last.hash if last else None,
            key_id=self._signer.key_id,
        )
        body = canonical(link.to_json())
        sealed = Sealed(body, self._signer.sign(Label.LINK, body), payload)
        return HandOff(link, sealed.hash, sealed)
