"""`relaine demo --language fr`, from a request to the audit, in a real browser."""

import re
import tomllib

from playwright.async_api import expect

from relaine_bot.cli.demo_words import own_config, rename, write_own_config
from relaine_bot.workspace import APPROVALS, RANDOM
from tests.support.browser import page as page
from tests.support.demo import running_demo

ENGLISH = re.compile(
    r"(?i)(?<![\w'’/-])(the|is|was|it|to|of|and|by|for|in|not|no|you|this|that|with|from|at|new|ask(ed)?|why|task|tasks"
    r"|title|priority|open|done|approv(e|ed|als?)|reject(ed)?|edit(ed)?|request(ed)?|rule|fingerprint|expires"
    r"|waiting|created|drafted|quick|today|friday|monday|january|december|random|compliance|added|ambiguous|not_\w+)(?![\w'’-])"
)


async def test_the_french_demo_shows_no_english_from_request_to_audit(page, dead_address):
    seen = []

    async def shows(text):
        await expect(page.get_by_text(text).locator("visible=true").last).to_be_visible(timeout=15_000)
        seen.append(await page.locator("body").inner_text())

    async def send(text):
        await page.get_by_role("textbox", name="Message").fill(f"/relaine {text}")
        await page.get_by_role("textbox", name="Message").press("Enter")

    async def press(name, *, by=None):
        """One person's second click within a second would not count."""
        if by:
            await page.get_by_role("radio", name=by).check()
        await page.get_by_role("button", name=name, exact=True).last.click()

    async with running_demo(dead_address, "--language", "fr") as demo:
        await page.goto(demo.url)
        await shows("Sans modèle")
        examples = await page.get_by_role("group", name="Exemples").get_by_role("button").all_inner_texts()
        add, urgent, move, done, *lookups = (example.removeprefix("/relaine ") for example in examples)

        await send(f"{add} pour le 31 février")
        await shows("De quel jour")
        await send(f"{add} pour le 3 mars 2020 à 15h")
        await shows("est déjà passé")
        await press("Modifier")
        await press("Proposer")
        await shows("Changez une valeur")
        await page.keyboard.press("Escape")
        await press("Approuver", by="Ben")
        await shows("Création de la tâche #1")

        await send(urgent)
        await shows("Priorité : urgente")
        await press("Approuver", by="Dev")
        await shows("Rien n’a été modifié")
        await send(move)
        await shows(re.compile("→.*lundi"))
        await send(done)
        await shows("ouverte → terminée")
        await send("range le bureau")
        await shows("Ollama, qui fait tourner le modèle")
        for lookup, answer in zip(
            lookups, ("Renouveler le certificat TLS", "a approuvé", "/relaine vérifier"), strict=True
        ):
            await send(lookup)
            await shows(answer)
        await send("voir #7")
        await shows("aucune tâche #7")
        await page.get_by_role("navigation").get_by_text("Accueil").click()
        await expect(page.locator("#home")).to_contain_text("Renouveler le certificat TLS")
        await shows("Renouveler le certificat TLS")

    # Commands for the terminal, paths and addresses are in no language.
    lines = re.sub("`.*`|ollama pull|/\\S+", "", "\n".join([demo.printed, *seen])).splitlines()
    assert sorted({line for line in lines if ENGLISH.search(line)}) == []


def test_the_flag_changes_the_demos_own_file_until_someone_edits_it(tmp_path):
    own = tmp_path / "relaine.toml"
    write_own_config(own, None)
    english = own.read_text()
    write_own_config(own, "fr")
    write_own_config(own, None)
    assert tomllib.loads(own.read_text())["workspace"]["language"] == "fr"
    prose = re.findall(r"(?m)^# .*|^description = .*", english)
    assert [line for line in prose if line in own.read_text()] == []

    own.write_text(edited := own_config("fr").replace("quorum = 2", "quorum = 1"))
    write_own_config(own, "en")
    assert own.read_text() == edited


async def test_a_channel_that_the_configuration_names_in_english_keeps_its_name(ws):
    rename(ws, "fr", 'approvals_channel = "#approvals"')
    assert [ws.channels[id].name for id in (APPROVALS, RANDOM)] == ["approvals", "divers"]
