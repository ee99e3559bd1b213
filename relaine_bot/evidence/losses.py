"""What can no longer be proved after a loss in the keys folder, in the same words for whoever is told."""

from collections.abc import Collection, Iterator

from relaine_bot.evidence.keyring import HEAD_FILE, KEY_FILES


def unproven(position: int, lost: Collection[str]) -> Iterator[str]:
    """`position` is that of the recovery, and `lost` are the names of the files."""
    if HEAD_FILE in lost:
        yield (
            f"Whether more had happened before event {position:,} than the log shows. {HEAD_FILE} was lost, "
            "so events could have been cut from the log's end."
        )
    if roles := [role for role, name in KEY_FILES.items() if name in lost]:
        yield (
            f"That the keys which sign from event {position:,} on are the same operator's. Lost keys "
            f"({', '.join(roles)}) could not vouch for them, so only a trust file from after that does."
        )
