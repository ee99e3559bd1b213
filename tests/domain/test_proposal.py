"""A chain is believed only if every link is signed by the right key and could have happened."""

import pytest

from relaine_bot.domain.payloads import Claim, Ending
from relaine_bot.evidence.faults import BrokenLink
from relaine_bot.evidence.interceptor import Interceptor
from relaine_bot.evidence.keys import Role, Signer
from relaine_bot.evidence.links import Move, Step
from tests.support.chains import AT, REQUESTER, SIGNERS, TRUST, Chain


def broken(chain, trust=TRUST):
    with pytest.raises(BrokenLink) as raised:
        chain.verify(trust)
    return raised.value.position, raised.value.defect, raised.value.last_verified_status


def claimed(chain):
    claim = Claim(fingerprint=chain.fingerprint, attempt=1)
    return chain.add(Step.CLAIM, "executing", claim, claim.to_json())


def test_an_honest_chain_verifies():
    proposal = claimed(Chain().vote()).verify()
    assert (proposal.status, proposal.snapshot.params) == ("executing", {"title": "A task"})


@pytest.mark.parametrize("role", sorted(set(Role) - {Role.REVIEW}))
def test_no_other_key_can_sign_a_vote(role):
    assert broken(Chain().vote().sign_last_with(SIGNERS[role])) == (3, "wrong_role", "pending")
    vote = Move(Step.REVIEW, REQUESTER, "approved", Ending(reason=""))
    with pytest.raises(RuntimeError, match="may not sign"):
        Interceptor(SIGNERS[role]).hand_on(Chain().envelope, vote, at=AT, log_position=3)


def test_a_strangers_key_signs_nothing():
    stranger = Signer(Role.REVIEW, b"x" * 32)
    assert broken(Chain().vote().sign_last_with(stranger)) == (3, "untrusted_key", "pending")


def test_a_key_signs_nothing_outside_its_range_of_log_positions():
    retired = tuple(key.model_copy(update={"last_position": 2}) for key in TRUST.keys)
    assert broken(Chain().vote(), type(TRUST)(installation="test", keys=retired))[:2] == (3, "untrusted_key")


def test_an_approval_cannot_be_moved_to_another_proposal():
    chain = Chain()
    chain.sealed.append(Chain("P-00000002").vote().sealed[-1])
    assert broken(chain) == (3, "misplaced", "pending")


def test_a_claim_needs_an_approval_and_uses_it_up():
    assert broken(claimed(Chain())) == (3, "out_of_order", "pending")
    assert broken(claimed(Chain().vote(status="rejected", decision="reject"))) == (
        4,
        "out_of_order",
        "rejected",
    )
    assert broken(claimed(claimed(Chain().vote()))) == (5, "out_of_order", "executing")


@pytest.mark.parametrize(
    "statement",
    [{"fingerprint": "f" * 64}, {"quorum": 2}, {"quorum": 0}, {"quorum": 2, "voters": ["U2", "U3"]}],
)
def test_an_approval_rests_on_enough_votes_for_this_fingerprint(statement):
    assert broken(Chain().vote(**statement)) == (3, "not_approved", "pending")
