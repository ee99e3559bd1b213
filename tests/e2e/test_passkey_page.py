"""From a click in Slack, through a private link, to the page where a passkey signs."""

import re
from datetime import timedelta

import httpx
import pytest

from relaine_bot.cli.doctor import examine
from relaine_bot.cli.doctor.samples import samples
from relaine_bot.errors import SettingsError
from relaine_bot.settings import Settings
from relaine_bot.slack.passkeys.drawing import drawn
from relaine_bot.slack.passkeys.routes import BODY_MAX_BYTES
from relaine_bot.workspace import ADA, BEN, CHLOE
from relaine_bot.workspace.blocks import buttons
from tests.support.agents import Agent
from tests.support.authenticator import PRESENT, Authenticator
from tests.support.bot import Bot, id_of
from tests.support.browser import page  # noqa: F401
from tests.support.leaks import holds, stored

CONFIG = """
[workspace]
approvals_channel = "#approvals"
audit_channel = "#relaine-audit"

[[rules]]
action = "note"
approvers = ["@finance"]

[[rules]]
action = "*"
approvers = ["@finance"]
passkey = true
"""
MARKUP = '<img src=x onerror="alert(1)"> *bold* <@U0ADA0001> &lt;'
SIGN = "Continue with my passkey"


@pytest.fixture
async def bot(idle_bot):
    idle_bot.config.write_text(CONFIG)
    await idle_bot.start()
    return idle_bot


@pytest.fixture
async def agent(bot):
    async with Agent(origin(bot), await bot.running.gate.tokens.add("billing", (), None)) as agent:
        yield agent


def origin(bot):
    return f"http://localhost:{bot.running.port}"


def link_in(surface, label=SIGN):
    return next(button["url"] for _, button in buttons(surface.blocks) if button["text"]["text"] == label)


async def card_of(bot, name):
    return await bot.ws.until(lambda: bot.card(name))


async def link_for(bot, name, user=BEN):
    return link_in(await bot.click(user, await card_of(bot, name), "Approve"))


async def post(link, credential=None, *, to=None):
    """As the page's script does."""
    address, _, secret = link.partition("#")
    async with httpx.AsyncClient(verify=False) as http:
        answer = await http.post(to or address, json={"link": secret, "credential": credential})
    return answer.json()


async def says(link, credential=None, **where):
    return (await post(link, credential, **where))["html"]


async def signature(link, device):
    return device.get((await post(link))["options"])


async def enrolled(bot, user=BEN, approver=CHLOE):
    device, link = Authenticator(origin(bot)), link_in(await bot.ask("passkey", user), "Enrol a passkey")
    told = await says(link, device.create((await post(link))["options"]))
    await bot.approve(await card_of(bot, re.search(r"P-\w{8}", told)[0]), approver)
    return device


def everything_stored(bot):
    return [bot.rows(f"SELECT * FROM {table}") for table in ("audit_events", "timers", "outbox")]


@pytest.mark.sqlite
async def test_chromium_enrols_and_approves_and_the_export_verifies(bot, agent, page):  # noqa: F811
    async def press(text):
        await page.get_by_role("button").click()
        await page.get_by_text(text).wait_for()

    async def plug_in(*, verifies):
        kind = {"protocol": "ctap2", "transport": "internal", "hasResidentKey": True}
        checks = {"hasUserVerification": verifies, "isUserVerified": verifies}
        return await tools.send("WebAuthn.addVirtualAuthenticator", {"options": kind | checks})

    fetched, tools = [], await page.context.new_cdp_session(page)
    page.on("request", lambda request: fetched.append((request.url.partition("#")[0], request.headers)))
    await page.set_viewport_size({"width": 360, "height": 740})
    await tools.send("WebAuthn.enable")

    careless = await plug_in(verifies=False)
    await page.goto(link_in(await bot.ask("passkey", BEN), "Enrol a passkey"))
    await press("Nothing was signed")
    await tools.send("WebAuthn.removeVirtualAuthenticator", careless)
    await plug_in(verifies=True)
    await press("Passkey created")
    enrolment = await card_of(bot, re.search(r"P-\w{8}", await page.inner_text("main"))[0])
    assert await page.inner_text("h2") in enrolment.text
    await bot.approve(enrolment, CHLOE)

    params = {"memo": MARKUP, "text": "word " * 400 + "the end", "lines": f"{'x' * 300}\ny"}
    call = await agent.propose("pay", params, cost="12.50 USD", subject="invoice 7")
    await bot.ws.click(BEN, await card_of(bot, call.id), "Review in full")
    await bot.ws.submit(BEN, await bot.ws.until(lambda: bot.ws.modal(BEN)))
    await page.goto(link_in(bot.ws.modal(BEN)))
    await page.get_by_role("button", name="Approve 12.50 USD").wait_for()
    shown = await page.inner_text("main")
    assert all(it in shown for it in (MARKUP, "the end", "invoice 7", "@finance", call.fingerprint))
    assert await page.evaluate("document.documentElement.scrollWidth") == 360
    assert bot.status(call.id) == "pending"
    await press("You approved")
    assert bot.status(call.id) == "approved"
    await page.reload()
    await page.get_by_text("This link has been used").wait_for()

    assert {url for url, _ in fetched} == {f"{origin(bot)}/passkey"}
    assert not [headers for _, headers in fetched if headers.get("referer")]
    assert (await bot.cli("export", "-o", "all.jsonl")).code == 0
    assert (await bot.cli("verify", "all.jsonl")).code == 0


async def test_a_link_works_once_for_its_snapshot_on_a_later_process_and_opening_changes_nothing(bot, capfd):
    first, second = [id_of(await bot.propose(f'add "Task {n}"')) for n in (1, 2)]
    assert "/relaine passkey" in (await bot.click(BEN, bot.card(first), "Approve")).text
    device = await enrolled(bot)
    assert "not among those" in (await bot.click(ADA, bot.card(first), "Approve")).text

    offer = await bot.click(BEN, bot.card(first), "Approve")
    link, other = link_in(offer), await link_for(bot, second)
    assert offer.only_for == BEN and (await bot.ws.click(BEN, offer, SIGN)).acknowledged
    await bot.settled()
    before = everything_stored(bot)
    signed = await signature(link, device)
    assert "Task 1" in await says(link) and everything_stored(bot) == before

    assert "not accepted" in await says(other, signed)
    assert "has been used" in await says(other)
    bot.settings["port"] = bot.running.port
    await bot.restart()
    assert "You approved" in await says(link, signed)
    assert "has been used" in await says(link, signed)
    assert ([task["title"] for task in bot.tasks()], bot.status(second)) == (["Task 1"], "pending")
    assert not holds([stored(bot), capfd.readouterr()], link.partition("#")[2])


async def test_another_replica_takes_the_link(bot, ws, tmp_path, postgres):
    device, name = await enrolled(bot), id_of(await bot.propose())
    link, other = await link_for(bot, name), Bot(ws, tmp_path, bot.database)
    other.config.write_text(CONFIG)
    await other.start(**bot.settings | {"public_url": origin(bot)})
    try:
        signed = await signature(link, device)
        assert "You approved" in await says(link, signed, to=f"{origin(other)}/passkey")
        assert "has been used" in await says(link, signed)
    finally:
        await other.stop()


async def test_a_link_asks_again_whether_its_person_may_see_and_decide(bot, ws):
    device, name = await enrolled(bot), id_of(await bot.propose('add "Sell the firm"'))
    links = [await link_for(bot, name) for _ in range(3)]
    signed = await signature(links[0], device)

    ws.groups["finance"].members.remove(BEN)
    refusals = bot.refusals()
    assert "not among those" in (told := await says(links[0])) and "Sell" not in told
    assert bot.refusals() == refusals
    assert "not among those" in await says(links[0], signed)
    ws.groups["finance"].members.add(BEN)

    await bot.click(CHLOE, bot.card(name), "Reject")
    assert "No longer waiting" in await says(links[1])
    assert "No longer waiting" in await says(links[1], signed)
    bot.ahead = timedelta(minutes=5)
    assert "has expired" in await says(links[2], signed)
    assert not bot.tasks()


async def test_home_and_a_batch_older_than_its_rule_lead_to_the_page(bot, ws, agent):
    device = await enrolled(bot)
    bot.config.write_text(CONFIG.replace("passkey = true", ""))
    await bot.reload()
    calls = [{"action": action, "params": {"n": n}} for n, action in enumerate(["pay", "note", "pay"])]
    batch = await agent.propose_batch("Three", calls)
    names = [call.id for call in batch]
    bot.config.write_text(CONFIG)
    await bot.reload()

    offer = await bot.click(BEN, await card_of(bot, batch[0].batch), "Approve")
    assert "You approved 1 call" in offer.text and "1 more call" in offer.text
    await says(link_in(offer), await signature(link_in(offer), device))
    assert list(map(bot.status, names)) == ["approved", "approved", "pending"]

    await ws.open_home(BEN)
    await ws.click(BEN, await ws.until(lambda: ws.home(BEN)), "Approve")
    link = link_in(await ws.until(lambda: ws.modal(BEN)))
    await says(link, await signature(link, device))
    assert bot.status(names[2]) == "approved" and not bot.refusals()


async def test_a_person_lists_their_keys_and_removes_one_only_with_a_passkey(bot):
    device = await enrolled(bot)
    code = device.as_key_of(BEN).code
    assert code not in (await bot.ask("passkey", CHLOE)).text

    link = link_in(await bot.ask("passkey", BEN), "Remove this passkey")
    assert "not accepted" in await says(link, await signature(link, Authenticator(origin(bot))))
    listed = await bot.ask("passkey", BEN)
    link = link_in(listed, "Remove this passkey")
    assert code in listed.text and "Passkey removed" in await says(link, await signature(link, device))
    await bot.hears(BEN, "was removed")
    assert code not in (await bot.ask("passkey", BEN)).text and await bot.faults() == []


@pytest.mark.sqlite
async def test_a_browser_that_lets_an_unverified_user_through_is_refused(bot):
    device, name = await enrolled(bot), id_of(await bot.propose())
    link = link_in(await bot.ask("passkey", BEN), "Enrol a passkey")
    made = Authenticator(origin(bot)).create((await post(link))["options"], flags=PRESENT)
    assert "not accepted" in await says(link, made)
    link = await link_for(bot, name)
    assert "not accepted" in await says(link, device.get((await post(link))["options"], flags=PRESENT))
    assert (bot.refusals(), bot.status(name)) == (["bad_passkey"] * 2, "pending")


def test_the_page_can_draw_every_kind_of_card_with_nothing_of_slacks_markup_left():
    cards = [card for name, card in samples(ADA).items() if name.startswith("the card of")]
    pages = [drawn(card.blocks, {ADA: "Ada"}) for card in cards]
    assert pages and not [it for it in pages if re.search(r"&lt;[@!#]|`", it)]


@pytest.mark.sqlite
async def test_the_command_and_the_page_speak_the_persons_language(bot, ws):
    ws.users[ADA].locale = "fr-FR"
    opened = await post(link_in(await bot.ask("clé d'accès", ADA), "Enregistrer une clé d’accès"))
    assert opened["language"] == "fr" and "Créer une clé d’accès" in opened["html"]


@pytest.mark.sqlite
async def test_a_stranger_gets_an_empty_page_that_cannot_be_framed_and_no_more(bot):
    link = link_in(await bot.ask("passkey", BEN), "Enrol a passkey")
    address, _, secret = link.partition("#")
    async with httpx.AsyncClient(verify=False, headers={"Accept-Language": "fr-CA,en"}) as http:
        empty = await http.get(address)
        bodies = [b"{", b"[" * 9000, b'{"link": 1}', b" " * (BODY_MAX_BYTES + 1)]
        answers = [await http.post(address, content=body) for body in bodies]
        answers += [await http.post(address, json={"link": it}) for it in ("", "é", secret[:-9], secret[1:])]
    policy = empty.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert '<html lang="fr">' in empty.text and empty.headers["Cache-Control"] == "no-store"
    assert [answer.status_code for answer in answers] == [400, 400, 400, 413, 404, 404, 404, 404]
    assert all("pas valide" in answer.json()["html"] for answer in answers) and not bot.refusals()


@pytest.mark.sqlite
async def test_a_passkey_rule_needs_a_public_address(idle_bot):
    await idle_bot.start(public_url=None)
    assert "RELAINE_PUBLIC_URL" in (await idle_bot.ask("passkey")).text
    idle_bot.config.write_text(CONFIG)
    await idle_bot.reload()
    assert idle_bot.refusals() == ["invalid_rules"]
    await idle_bot.stop()
    with pytest.raises(SettingsError, match=r"Rule 2 .* RELAINE_PUBLIC_URL"):
        await idle_bot.start()
    findings = await examine(Settings(**idle_bot.settings))
    assert [it.status for it in findings if it.check == "passkeys"] == ["failed"]


@pytest.mark.parametrize(
    "url",
    ["http://example.com", "https://192.0.2.1", "https://[::1]", "https://example.com/a", "example.com"],
)
def test_an_address_at_which_no_passkey_would_work_is_refused(url, monkeypatch):
    monkeypatch.setenv("RELAINE_PUBLIC_URL", url)
    with pytest.raises(SettingsError, match="RELAINE_PUBLIC_URL is not valid"):
        Settings.load()


def test_the_demo_has_the_page_on_localhost_whatever_the_real_address(monkeypatch):
    monkeypatch.setenv("RELAINE_PUBLIC_URL", "https://Relaine.example.com:443/")
    assert Settings.load().origin(8470) == "https://relaine.example.com"
    assert Settings.load(demo=True).origin(8470) == "http://localhost:8470"
