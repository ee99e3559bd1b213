"""Rotation: what the old keys can no longer do, what still verifies, and a kill at every step."""

import os
import shutil
import subprocess
import sys
from io import BytesIO
from pathlib import Path

import pytest

from relaine_bot.errors import SettingsError
from relaine_bot.evidence.export_format import Scope
from relaine_bot.evidence.faults import BrokenLink, Defect
from relaine_bot.evidence.keyring import Keyring
from relaine_bot.evidence.keys import Role, Signer, Succession
from relaine_bot.operations.export_check import check_export
from relaine_bot.settings import Settings
from relaine_bot.workspace import AUDIT
from tests.support.bot import id_of
from tests.support.chains import SIGNERS, TRUST, Chain
from tests.support.history import exported, faults_in, rotate

NEW = {role: Signer(role, bytes([index + 100]) * 32) for index, role in enumerate(Role)}


def succession(position):
    keys = tuple(signer.public.model_copy(update={"first_position": position}) for signer in NEW.values())
    return Succession(installation="test", position=position, previous="0" * 64, keys=keys)


def test_a_retired_key_cannot_sign_a_later_position_whatever_time_it_writes():
    chain = Chain().vote()
    assert chain.verify(TRUST.after(succession(4).signed_by(SIGNERS.values()))).status == "approved"
    with pytest.raises(BrokenLink) as raised:
        chain.verify(TRUST.after(succession(3).signed_by(SIGNERS.values())))
    assert (raised.value.position, raised.value.defect) == (3, Defect.UNTRUSTED_KEY)


@pytest.mark.parametrize("role", Role)
def test_a_succession_needs_every_old_key(role):
    assert TRUST.after(succession(4).signed_by((SIGNERS | {role: NEW[role]}).values())) is None


async def test_trust_saved_before_or_after_a_rotation_verifies_exports_from_either_side(
    settings, history, exports
):
    latest = await rotate(settings)
    for export in (exports["whole"], exports["proposal"], await exported(settings)):
        for trusted in (history.first_trust, latest.holding(history.first_trust.agents)):
            assert check_export(BytesIO(export), trusted).faults == []
    assert "retired" in check_export(BytesIO(exports["whole"]), latest).unchecked[-1]


def test_a_header_whose_succession_was_not_signed_is_refused(exports, history, trust):
    signature = trust.successions[0].signatures[Role.REVIEW].encode()
    [fault] = check_export(
        BytesIO(exports["whole"].replace(signature, signature[::-1])), history.first_trust
    ).faults
    assert "no signed succession" in str(fault)


async def test_it_waits_for_the_servers_and_a_pending_proposal_survives_it(bot):
    card = await bot.propose()
    old = (bot.data / "keys" / "review.key").read_text()
    refused = await bot.cli("keys", "rotate")
    assert refused.code == 2 and "running" in refused.err
    await bot.stop()

    await rotate(Settings(**bot.settings))

    assert not any(old in path.read_text() for path in (bot.data / "keys").iterdir())
    await bot.restart()
    await bot.approve(card)
    await bot.ws.until(lambda: [m for m in bot.ws.messages(AUDIT) if "rotated the keys" in m.text])
    assert bot.status(id_of(card)) == "succeeded" and await bot.faults() == []
    assert b"The chain breaks" not in await exported(
        Settings(**bot.settings), Scope(proposal_id=id_of(card)), "html"
    )


async def test_killed_at_any_step_it_can_be_run_again(history, tmp_path):
    program = [sys.executable, "-m", "tests.support.dying_rotation", history.folder / "data", tmp_path]
    root = {"PYTHONPATH": str(Path(__file__).parents[2])}
    subprocess.run(program, check=True, env=os.environ | root)

    outcomes = set()
    for folder in tmp_path.glob("killed-*"):
        settings = Settings(data_dir=folder)
        try:
            before = len(Keyring(settings.keys_dir).trust.successions)
        except SettingsError as error:
            assert "relaine keys rotate" in str(error)
            before = None
        else:
            assert await faults_in(settings) == []

        trust = await rotate(settings)

        outcomes.add((before, len(trust.successions)))
        assert await faults_in(settings) == []
        assert all(Keyring(settings.keys_dir).signer(role).key_id == trust.current[role].id for role in Role)
        assert len(list(settings.keys_dir.iterdir())) == 7
    # Not yet begun, interrupted, and finished but for the tidying, when running again is a new rotation.
    assert outcomes == {(1, 2), (None, 2), (2, 3)}


@pytest.mark.parametrize("cause", ["from before a rotation", "another installation"])
async def test_a_start_with_the_wrong_keys_is_refused_and_leaves_the_log_sound(bot, tmp_path, cause):
    await bot.add_task()
    await bot.stop()
    settings, wrong, right = Settings(**bot.settings), tmp_path / "wrong", tmp_path / "right"
    if "rotation" in cause:
        shutil.copytree(settings.keys_dir, wrong)
        await rotate(settings)
    else:
        Keyring.create(wrong)
    settings.keys_dir.rename(right)
    wrong.rename(settings.keys_dir)

    with pytest.raises(SettingsError, match=cause):
        await bot.restart()

    settings.keys_dir.rename(wrong)
    right.rename(settings.keys_dir)
    assert await faults_in(settings) == []
