"""The enrolment of a passkey, which is a proposal like any other but that its person never decides."""

from relaine_bot.actions.protocol import Action, Book, Outcome
from relaine_bot.domain import ActionSpec, Snapshot
from relaine_bot.domain.params import PERSON_FORMAT
from relaine_bot.domain.payloads import ENROL_ACTION
from relaine_bot.evidence import JsonObject, Label
from relaine_bot.evidence.keys import EnrolledPasskey
from relaine_bot.evidence.passkeys import Passkey
from relaine_bot.wording import N_, _

_TEXT = {"type": "string"}
_CAPTIONS = (N_("Person"), N_("Code"), N_("Origin"), N_("Credential"), N_("Key"))
_PROPERTIES = {name.lower(): _TEXT for name in _CAPTIONS} | {"person": _TEXT | {"format": PERSON_FORMAT}}


class Enrol(Action):
    """No rulebook lists it, and the freezer takes it only from a registration that has been verified."""

    spec = ActionSpec(
        ENROL_ACTION, N_("Enrol a passkey"), {"type": "object", "properties": _PROPERTIES}, is_built_in=True
    )
    runner = "task"

    @property
    def definition(self) -> str:
        return Label.ACTION.of({"name": self.spec.name, "revision": 1})

    async def normalise(self, params: JsonObject) -> JsonObject:
        return params

    async def write(self, snapshot: Snapshot, book: Book) -> Outcome:
        return Outcome("succeeded", {"passkey": snapshot.params["code"]})

    def gist(self, snapshot: Snapshot) -> str:
        return _("New passkey: {code}", code=snapshot.params["code"])


def params_of(key: Passkey) -> JsonObject:
    values = key.person, key.code, key.origin, key.credential_id, key.public_key
    return dict(zip(_PROPERTIES, values, strict=True))


def enrolled_by(snapshot: Snapshot) -> EnrolledPasskey:
    person, _code, origin, named, public = (snapshot.params[name] for name in _PROPERTIES)
    return EnrolledPasskey.of(Passkey(person=person, origin=origin, credential_id=named, public_key=public))


ENROL = Enrol()
