"""`relaine keys show` and `rotate`."""

import sys

from relaine_bot.cli.output import disk_errors
from relaine_bot.errors import SettingsError
from relaine_bot.evidence import BrokenLog, Role, Trust
from relaine_bot.evidence.keyring import RECOVER_FOLDER, Keyring
from relaine_bot.installation import alone, connector, open_for_reading, utc_now
from relaine_bot.ledger.held_keys import logged_trust
from relaine_bot.operations.rotation import rotate_keys
from relaine_bot.settings import Settings
from relaine_bot.store.connection import StoreError
from relaine_bot.store.migrate import outstanding
from relaine_bot.store.reading import connected


async def print_keys(*, as_v1: bool, demo: bool) -> None:
    settings = Settings.load(demo=demo)
    require_keys(settings)
    trust = Keyring(settings.keys_dir).trust if as_v1 else await own_trust(settings)
    print(trust.model_dump_json(indent=2, exclude_none=True))


async def own_trust(settings: Settings) -> Trust:
    """Relaine's own keys are wanted most when its database is lost or damaged, so they never depend on it."""
    try:
        async with open_for_reading(settings) as (database, keyring):
            return await logged_trust(database, keyring)
    except (SettingsError, StoreError, BrokenLog) as error:
        trust = Keyring(settings.keys_dir).trust
        print(f"Only Relaine's own keys are known, since the log lists the others. {error}", file=sys.stderr)
        return trust


async def rotate(*, demo: bool) -> None:
    settings = Settings.load(demo=demo)
    require_keys(settings)
    if not (settings.database_url or settings.database_path.exists()):
        raise SettingsError(f"There is no database at {settings.database_path} to record a rotation in.")
    async with alone(settings), connected(connector(settings)) as connection:
        if await outstanding(connection):
            raise SettingsError("The database is new, or from an older Relaine. Start the bot once first.")
        with disk_errors(f"The rotation stopped and can be run again. {settings.keys_dir} cannot be written"):
            trust = await rotate_keys(settings.keys_dir, connection, utc_now())
    tell_of_new_keys(trust, settings)


def tell_of_new_keys(trust: Trust, settings: Settings) -> None:
    succession = trust.successions[-1]
    print(f"The new keys sign from event {succession.position:,} on, and the old ones are deleted.")
    print(f"Back up {settings.keys_dir} again, and copy it to every other replica before that one starts.")
    holders = "agents that use RELAINE_TRUST"
    if set(succession.signatures) != set(Role):
        holders = f"auditors, and to {holders}"
    print(
        f"Give the output of `relaine keys show` to {holders}. The audit channel is told at the next start."
    )


def require_keys(settings: Settings) -> None:
    if not settings.keys_dir.is_dir():
        raise SettingsError(
            f"There are no keys in {settings.keys_dir}. Set RELAINE_DATA_DIR, or add --demo for the demo's "
            f"data. {RECOVER_FOLDER}"
        )
