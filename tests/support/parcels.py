"""Agents with keys and a file of trusted keys, and no server."""

import json
from hashlib import sha256

from relaine_bot.client import Parcel, step
from relaine_bot.evidence import Role, Signer, Trust
from relaine_bot.evidence.agent_signer import AgentSigner
from relaine_bot.evidence.parcels import Review, hand_on, verify


def _seed(name):
    return sha256(name.encode()).digest()


class Team:
    def __init__(self, folder, monkeypatch):
        self.folder, self._monkeypatch = folder, monkeypatch
        self.own = {role: Signer(role, _seed(role)) for role in Role}
        self.agents = {name: AgentSigner(name, _seed(name)) for name in ("extractor", "calculator", "filer")}
        self.trust_in()
        self.become("extractor")

    def trust_in(self, installation="acme", revoked=()):
        def listed(signer):
            return signer.public.model_copy(update={"last_position": 9 if signer in revoked else None})

        keys, agents = (tuple(map(listed, signers.values())) for signers in (self.own, self.agents))
        self.trust = Trust(installation=installation, keys=keys, agents=agents)
        self._give("RELAINE_TRUST", json.dumps(self.trust.to_json()).encode())

    def become(self, agent):
        self._give("RELAINE_KEY", self.agents.get(agent, agent).to_file())

    def _give(self, setting, content):
        path = self.folder / sha256(content).hexdigest()
        if not path.exists():
            path.write_bytes(content)
        self._monkeypatch.setenv(setting, str(path))

    def through(self, parcel, *agents):
        """Each is sent the parcel as JSON, and hands its value on."""
        for agent in agents:
            self.become(agent)
            parcel = step("Look it over")(lambda value: value)(Parcel.from_json(parcel.to_json()))
        return parcel

    def signed(self, parcel, payload, signer, by, review=None):
        """A link such as no step makes."""
        said = {"installation": "acme", "at": "2026-01-01T00:00:00.000Z", "statement": "Checked"}
        taken = verify(parcel.packed, self.trust)
        return Parcel(
            Parcel.holding(hand_on([taken], payload, signer, by=by, review=review, **said)).to_json()
        )

    def reviewed(self, parcel, signer=None, log_position=5):
        review = Review(proposal_id="P-7K3QX9AB", action="check_return", log_position=log_position)
        return self.signed(
            parcel, parcel.packed.payload, signer or self.own[Role.REVIEW], "U024BE7LH", review
        )
