"""Who reads which language, and what must not depend on it."""

import shutil

import pytest
from babel.messages.pofile import read_po, write_po

from relaine_bot import wording
from relaine_bot.errors import RelaineError
from relaine_bot.evidence.canonical import canonical
from relaine_bot.wording.__main__ import update
from relaine_bot.workspace import ADA, APPROVALS, BEN, CHLOE, DEV
from tests.support.bot import CONFIG, id_of, labels
from tests.support.forms import opened

pytestmark = pytest.mark.sqlite

RULE = f'[[rules]]\naction = "create_task"\napprovers = ["{BEN}", "{CHLOE}"]\n'


def speak(bot, code, more=""):
    bot.config.write_text(f'{CONFIG}language = "{code}"\n{more}')


async def test_a_channel_reads_the_workspaces_language_and_each_person_their_own(idle_bot, ws):
    bot = idle_bot
    speak(bot, "fr", RULE)
    ws.users[BEN].locale, ws.users[CHLOE].locale, ws.users[ADA].locale = "en-GB", "en-US", "ja-JP"
    ws.channels[APPROVALS].members.discard(CHLOE)
    await bot.start()

    card = await bot.propose('add "Renew the certificate" due 2031-04-22')
    assert labels(card)[:2] == ["Approuver", "Rejeter"]
    assert "Titre\u00a0: Renew the certificate" in card.text and "mardi 22 avril 2031" in card.text
    copy = await bot.hears(CHLOE, "This needs you")
    assert labels(copy)[0] == "Approve"
    await ws.open_home(BEN)
    assert "Approve" in labels(await ws.until(lambda: ws.home(BEN)))

    # A click in one language redraws each copy in its own.
    assert "You approved" in (await bot.click(BEN, card, "Approuver")).text
    await bot.shows(card, "Création de la tâche #1")
    await bot.shows(copy, "Created task #1")
    # We have no Japanese.
    await bot.hears(ADA, "Création de la tâche #1")


async def test_a_slack_that_will_not_say_holds_up_no_answer(idle_bot, ws):
    speak(idle_bot, "fr")
    await idle_bot.start()
    ws.faults.delay("users.info", 4)

    ack = await ws.command(ADA, APPROVALS, 'add "Anything"')

    assert ack.acknowledged and "est enregistrée" in ack.text


async def test_what_is_signed_and_exported_is_the_same_in_both_languages(idle_bot, ws):
    bot, kept = idle_bot, []
    await bot.start()
    ledger = bot.running.gate.ledger
    for code, locale, edit in (("en", "en-US", "Edit"), ("fr", "fr-CA", "Modifier")):
        speak(bot, code)
        await bot.reload()
        ws.users[ADA].locale = locale
        card = await bot.propose('add "Renew it" due 2031-04-22')
        # An edit is frozen while its editor is being answered in their language.
        await ws.submit(ADA, await opened(bot, ADA, card, edit), {"title": "Renew  it"})
        await bot.settled()
        first = await ledger.get(id_of(card))
        both = (first, await ledger.get(first.superseded_by))
        own = dict.fromkeys(("proposal_id", "expires_at", "supersedes", "salt"))
        kept.append([canonical(it.snapshot.to_json() | own) for it in both])
    assert kept[0] == kept[1]

    ws.users[DEV].locale = "fr-FR"
    await bot.ask(f"export {first.superseded_by}", DEV)
    await bot.shows(bot.card(first.superseded_by), "seuls des espaces changent")
    await ws.until(lambda: sum(bool(file.content) for file in ws.files.values()) == 2)
    assert b"only white space changes" in list(ws.files.values())[1].content


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Stands in for the package's own, so that a language can be added to it."""
    copy = shutil.copytree(wording._FOLDER / "fr", tmp_path / "wording" / "fr").parent
    monkeypatch.setattr(wording, "_FOLDER", copy)
    yield copy
    wording.languages.cache_clear()


async def test_a_third_language_needs_only_its_file(idle_bot, ws, folder):
    def translate(**told):
        with file.open("rb") as source:
            catalogue = read_po(source)
        for english, german in told.items():
            catalogue[english].string = german
        with file.open("wb") as target:
            write_po(target, catalogue)

    file, total = folder / "de" / "messages.po", int(update("de").split()[1])
    translate(Approve="Genehmigen")
    assert f"{total - 1} of {total} messages are left" in update("de")
    update("fr")
    with (folder / "fr" / "messages.po").open("rb") as source:
        french = read_po(source)
    assert french.num_plurals == 2 and len(french) == total and french["Approve"].string == "Approuver"
    wording.languages.cache_clear()
    speak(idle_bot, "de")
    await idle_bot.start()

    card = await idle_bot.propose('add "Erneuern" due 2031-04-22')

    assert labels(card)[:2] == ["Genehmigen", "Reject"] and "Dienstag, 22. April 2031" in card.text


async def test_a_language_that_relaine_lacks_is_refused_by_name(idle_bot):
    speak(idle_bot, "french")
    with pytest.raises(RelaineError, match=r"language.*Relaine speaks: en, fr"):
        await idle_bot.start()
