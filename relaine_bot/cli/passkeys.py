"""`relaine passkey`. It writes to the database itself, so it works whether or not the bot runs."""

from collections.abc import AsyncIterator

from relaine_bot.cli.output import print_rows
from relaine_bot.evidence import JsonObject
from relaine_bot.installation import open_existing, open_for_reading
from relaine_bot.ledger import passkeys
from relaine_bot.ledger.held_keys import logged_trust
from relaine_bot.settings import Settings

_LINE = "{code:<19}  {person:<11}  {status:<8}  {origin}"


async def print_passkeys(*, as_json: bool, demo: bool) -> None:
    async def rows() -> AsyncIterator[JsonObject]:
        async with open_for_reading(Settings.load(demo=demo)) as (database, keyring):
            trust = await logged_trust(database, keyring)
        for key in trust.passkeys:
            status = "removed" if key.is_revoked else "enrolled"
            yield {"code": key.code, "person": key.person, "status": status, "origin": key.origin}

    await print_rows(rows(), _LINE, "No passkeys.", as_json=as_json)


async def remove_passkey(code: str, *, demo: bool) -> None:
    async with open_existing(Settings.load(demo=demo)) as (store, _):
        key = await store.write(lambda tx: passkeys.remove(tx, code))
    print(f"Removed the passkey {key.code} of {key.person}, who can enrol another with /relaine passkey.")
    print("Give the output of `relaine keys show` to auditors.")
