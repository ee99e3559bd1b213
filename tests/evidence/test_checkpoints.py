"""A checkpoint comes back from however it was pasted, and is what shows a rollback."""

import json
import shutil
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relaine_bot.errors import InvalidInput
from relaine_bot.evidence.keyring import Keyring
from relaine_bot.evidence.keys import Role
from relaine_bot.evidence.log import Head, Tip, checkpoint_text, parse_checkpoints
from tests.support.chains import SIGNERS

HEAD = Head.sign(Tip(1234, "ab" * 32), "cd" * 16, SIGNERS[Role.AUDIT])
TEXT = checkpoint_text(HEAD)
WRAPPED = textwrap.wrap(TEXT, 37)


@pytest.mark.parametrize(
    "pasted",
    [
        f"`{TEXT}`",
        f"Relaine APP 14:00\nThe log’s head: ```\n{TEXT}\n``` added 12 events",
        f"“{TEXT}”.",
        "\r\n".join(WRAPPED),
        "\n".join(f"> {line}" for line in WRAPPED),
        "\\\n".join(WRAPPED),
        "\u200b\u00ad".join(WRAPPED),
        TEXT.upper(),
        json.dumps({"text": f"Checkpoint\n{TEXT}\n"}).replace("/", "\\/"),
    ],
)
def test_it_survives_being_pasted(pasted):
    assert parse_checkpoints(pasted) == [HEAD]


@pytest.mark.parametrize("pasted", [TEXT[:-1], f"{TEXT} and {TEXT[:80]}…", TEXT.replace("/1234", "")])
def test_one_that_was_cut_is_refused_and_never_skipped(pasted):
    with pytest.raises(InvalidInput, match="cut short"):
        parse_checkpoints(pasted)


@given(st.text(), st.text())
def test_any_words_around_it_do_no_harm_and_any_words_alone_are_refused(before, after):
    assert parse_checkpoints(before + TEXT + after) == [HEAD]
    with pytest.raises(InvalidInput):
        parse_checkpoints(before + after)


def test_a_rollback_of_the_whole_folder_is_shown_by_a_checkpoint_alone(settings, history, relaine, tmp_path):
    """Scenario 24, by someone who puts the keys back too."""
    shutil.copytree(settings.data_dir, tmp_path / "yesterday")
    relaine("keys", "rotate")
    relaine("export", "--output", "today.jsonl")
    ending = json.loads((tmp_path / "today.jsonl").read_bytes().splitlines()[-1])
    posted = checkpoint_text(Head(**ending["checkpoint"]))
    several = f"{checkpoint_text(history.heads['early'])} and later `{posted}`"
    assert relaine("verify", "--checkpoint", several).code == 0
    shutil.rmtree(settings.data_dir)
    shutil.copytree(tmp_path / "yesterday", settings.data_dir)

    assert relaine("verify").code == 0
    verified = relaine("verify", "--checkpoint", several)
    assert verified.code == 1 and "not signed by a key that is trusted here" in verified.out


@pytest.mark.parametrize("file", [[], ["all.jsonl"]], ids=["live", "file"])
def test_what_each_kind_of_checkpoint_shows(settings, history, relaine, file):
    audit, last = Keyring(settings.keys_dir).signer(Role.AUDIT), history.heads["last"]
    relaine("export", "--output", "all.jsonl")
    cases = {
        "Everything verifies": last,
        "lost in the restore recorded at event": history.heads["lost"],
        "is an older copy or was rolled back": Head.sign(
            Tip(last.position + 5, "0" * 64), last.installation, audit
        ),
        "not the one named by the checkpoint": Head.sign(
            Tip(last.position - 5, "0" * 64), last.installation, audit
        ),
        "another installation's": HEAD,
        "not signed by a key": last.model_copy(update={"position": last.position - 1}),
    }
    for said, head in cases.items():
        verified = relaine("verify", *file, "--checkpoint", checkpoint_text(head))
        assert said in verified.out and verified.code == (head is not last)


def test_a_part_of_the_log_says_which_checkpoint_it_cannot_check(settings, history, relaine):
    relaine("export", history.ids["bought"], "--output", "one.jsonl")
    early = history.heads["early"]
    verified = relaine("verify", "one.jsonl", "--checkpoint", checkpoint_text(early))
    assert verified.code == 0 and f"The checkpoint at event {early.position}, which this part" in verified.out
