"""`relaine verify`."""

import json

from relaine_bot.custody.canonical import JsonObject
from relaine_bot.custody.faults import BrokenLink, CustodyFault
from relaine_bot.domain.text import visible
from relaine_bot.gate.records import Records
from relaine_bot.gate.verification import Verification
from relaine_bot.installation import open_for_reading
from relaine_bot.settings import Settings


async def print_verdict(*, as_json: bool, demo: bool) -> bool:
    async with open_for_reading(Settings.load(demo=demo)) as (database, keyring):
        records = Records(database, keyring.trust, None)
        verdict = await Verification(database, records, keyring.trust, keyring.head_file).verify(None)
    counts = {"events": verdict.events, "proposals": verdict.proposals, "links": verdict.links}
    if as_json:
        print(json.dumps({"ok": not verdict.faults, **counts, "faults": list(map(_fault, verdict.faults))}))
    else:
        for fault in verdict.faults:
            print(visible(str(fault)))
        checked = ", ".join(f"{name}: {count:,}" for name, count in counts.items())
        print(f"{'Verification failed' if verdict.faults else 'Everything verifies'} ({checked}).")
    return not verdict.faults


def _fault(fault: CustodyFault) -> JsonObject:
    if not isinstance(fault, BrokenLink):
        return {"message": str(fault)}
    return {
        "message": str(fault),
        "proposal_id": fault.proposal_id,
        "link": fault.position,
        "defect": fault.defect,
        "last_verified_status": fault.last_verified_status,
    }
