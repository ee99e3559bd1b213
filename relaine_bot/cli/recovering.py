"""`relaine keys recover`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from relaine_bot.cli import backups
from relaine_bot.cli.keys import tell_of_new_keys
from relaine_bot.cli.output import disk_errors, progress_bar
from relaine_bot.errors import InvalidInput, SettingsError
from relaine_bot.evidence import Head, Trust
from relaine_bot.evidence.keyring import HEAD_FILE, Keyring
from relaine_bot.evidence.log import parse_checkpoints
from relaine_bot.evidence.losses import unproven
from relaine_bot.installation import alone, connector, utc_now
from relaine_bot.operations.recovery import Remains, record_recovery
from relaine_bot.operations.restoration import Restored
from relaine_bot.operations.rotation import finish_interrupted, install
from relaine_bot.settings import Settings


async def recover(
    trust_file: Path | None, pasted: Sequence[str], backup: Path | None, *, no_checkpoint: bool, demo: bool
) -> None:
    settings = Settings.load(demo=demo)
    # The log says which keys others hold, and the keys folder never does.
    given = Trust.read(trust_file.expanduser()).holding([]) if trust_file else None
    checkpoints = [checkpoint for text in pasted for checkpoint in parse_checkpoints(text)]
    async with alone(settings):
        with disk_errors(f"The recovery stopped and can be run again. {settings.data_dir} cannot be used"):
            stored = await backups.stored_head(settings)
            if finish_interrupted(settings.keys_dir, stored):
                print("An interrupted change of keys is finished. `relaine verify` says what it recorded.")
                tell_of_new_keys(Keyring(settings.keys_dir).trust, settings)
                return
            if not (stored or backup):
                advice = "Set RELAINE_DATA_DIR or RELAINE_DATABASE_URL, or add --demo or --backup FILE."
                raise SettingsError(f"There is no database with a signed head to go on from. {advice}")
            remains = Remains.of(settings.keys_dir, given, checkpoints)
            _require_grounds(remains, has_witness=bool(checkpoints) or no_checkpoint)
            replaced = [stored] if backup and stored and stored.is_signed(remains.trust) else []
            trust, restored = await _record(settings, remains, [*checkpoints, *replaced], backup)
            install(settings.keys_dir)
    print(f"Recorded as lost or damaged: {', '.join(remains.lost)}.")
    if backup:
        backups.tell_of_restore(restored, settings)
    elif HEAD_FILE in remains.lost:
        backups.tell_of_doubts(restored, heading="If events were cut from the log's end:")
    for sentence in unproven(trust.successions[-1].position, remains.lost):
        print(f"Cannot be proved: {sentence}")
    tell_of_new_keys(trust, settings)


def _require_grounds(remains: Remains, *, has_witness: bool) -> None:
    if not remains.lost:
        raise InvalidInput(
            f"Nothing in {remains.folder} is lost or damaged. `relaine keys rotate` replaces sound keys, and "
            "`relaine restore` puts a backup in place. If the keys are out of date, add --trust a later file."
        )
    if HEAD_FILE in remains.lost and not has_witness:
        raise InvalidInput(
            f"Without {HEAD_FILE}, the log's end may have been cut off. Add --checkpoint with the latest one "
            "from the audit channel, or --no-checkpoint if none was ever kept. Nothing was changed."
        )


async def _record(
    settings: Settings, remains: Remains, witnesses: Sequence[Head], backup: Path | None
) -> tuple[Trust, Restored]:
    record = partial(record_recovery, remains=remains, witnesses=witnesses, clock=utc_now)
    if backup is None:
        with progress_bar("Verifying") as bar:
            return await record(connector(settings), progress=bar, is_backup=False)
    paused, revoked = await backups.last_stops(settings, remains.trust)
    async with backups.replacement(backup, settings, remains.trust) as (copy, _):
        with progress_bar("Verifying") as bar:
            return await record(copy, progress=bar, is_backup=True, paused=paused, revoked=revoked)
