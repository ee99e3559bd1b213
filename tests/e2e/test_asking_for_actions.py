"""People ask for declared actions with no model: by usage, by a form, and from the help and Home."""

import pytest

from relaine_bot.workspace import ADA, APPROVALS, BEN, GENERAL
from tests.support.bot import id_of, labels
from tests.support.forms import initial, next_view, opened, submitted
from tests.support.validators import check_message, check_view

pytestmark = pytest.mark.sqlite

SHOP = f"""
[workspace]
approvals_channel = "#approvals"

[actions.refund]
description = "Refund an order"
usage = "refund {{order}} {{amount}}"
params.required = ["order", "amount"]
[actions.refund.params.properties]
order = {{ type = "string", title = "Order number", description = "As on the invoice.", pattern = "^A-" }}
amount = {{ type = "number", minimum = 1, maximum = 500 }}

[actions.launch]
description = "Launch a campaign"
[actions.launch.params.properties]
brief = {{ type = "string", format = "multiline" }}
days = {{ type = "integer", default = 7, multipleOf = 7 }}
paid = {{ type = "boolean" }}
tier = {{ enum = ["free", "pro"] }}
regions = {{ type = "array", items.enum = ["eu", "us"], default = ["eu"] }}
ends = {{ type = "string", format = "date" }}
starts = {{ type = "string", format = "date-time" }}
contact = {{ type = "string", format = "email" }}
page = {{ type = "string", format = "uri" }}
owner = {{ type = "string", format = "slack-user" }}
extra = {{ type = "object" }}

[[rules]]
action = "refund"
requesters = ["{ADA}"]
approvers = ["{BEN}"]

[[rules]]
action = "launch*"
approvers = ["{BEN}"]
"""


@pytest.fixture
async def shop(idle_bot):
    idle_bot.config.write_text(SHOP)
    await idle_bot.start()
    return idle_bot


async def refused(ws, form, values):
    await ws.submit(ADA, form, values)
    return ws.modal(ADA).errors


async def asked(bot, card):
    return (await bot.running.gate.ledger.get(card.buttons[0].value[:10])).snapshot


async def test_a_usage_makes_a_card_and_a_near_miss_a_filled_form(shop, ws):
    call = await asked(shop, await shop.propose("Refund A-007 25,50 because it broke"))
    assert (call.params, call.rationale) == ({"order": "A-007", "amount": 25.5}, "because it broke")

    await ws.command(ADA, APPROVALS, "refund A-1042 1,500 why: it never came")
    answer = await shop.hears(ADA, "could be 1500 or 1.5")
    assert "/relaine refund <order> <amount>" in answer.text and "Ollama" not in answer.text
    form = await opened(shop, ADA, answer, "Fill in a form")
    assert [initial(form, name) for name in ("order", "amount", "form:why")] == [
        "A-1042",
        None,
        "it never came",
    ]
    assert "Order number" in form.text and "At least 1, at most 500." in form.text
    assert await refused(ws, form, {"amount": "1500"}) == {"amount": "Enter 500 or less."}
    wrong = await refused(ws, form, {"order": "1042", "amount": "15"})
    assert wrong == {"order": "The order is not valid: it must fit the pattern ^A-."}
    call = await asked(shop, await submitted(shop, ADA, form, {"amount": "15"}))
    assert (call.params, call.rationale) == ({"order": "A-1042", "amount": 15}, "it never came")


async def test_a_name_alone_opens_a_form_with_the_right_field_for_each_type(shop, ws):
    form = await next_view(shop, ADA, ws.command(ADA, APPROVALS, "Launch"))
    assert [block["element"]["type"] for block in form.blocks if "element" in block][:-1] == [
        *("plain_text_input", "number_input", "static_select", "static_select", "multi_static_select"),
        *("datepicker", "datetimepicker", "email_text_input", "url_text_input", "users_select"),
        "plain_text_input",
    ]
    wrong = await refused(ws, form, {"contact": "ada", "page": "shop", "starts": "noon"})
    assert wrong.keys() == {"contact", "page", "starts"}
    assert "multiple of 7" in (await refused(ws, form, {"days": "8"}))["days"]

    same = {"brief": "a\nb", "tier": "pro", "regions": ["eu", "us"], "ends": "2031-03-04", "owner": BEN}
    same |= {"contact": "ada@shop.example", "page": "https://shop.example/"}
    card = await submitted(shop, ADA, form, same | {"paid": "No", "starts": 1930381200, "extra": '{"a": 1}'})
    params = same | {"days": 7, "paid": False, "starts": "2031-03-04T09:00:00+00:00", "extra": {"a": 1}}
    assert (await asked(shop, card)).params == params

    edited = await submitted(shop, ADA, await opened(shop, ADA, card, "Edit"), {"regions": []})
    assert (await asked(shop, edited)).params == params | {"regions": []}


async def test_a_quick_press_on_ask_or_more_is_no_double_click(shop, ws):
    shop.config.write_text(SHOP + "".join(f'[actions.launch{n}]\ndescription = "Go"\n' for n in range(60)))
    await shop.reload()
    help_, now = await shop.ask("help"), shop.now().timestamp()
    await shop.click(ADA, help_, labels(help_)[-1], at=now)
    await ws.until(lambda: shop.rows("SELECT * FROM presses"))
    assert "Ask" in labels(await shop.click(ADA, help_, labels(help_)[-1], at=now + 0.2))
    await next_view(shop, ADA, ws.click(ADA, help_, "Ask", at=now + 0.4))
    assert shop.refusals() == []


async def test_help_and_home_list_what_each_person_may_ask_for(shop, ws):
    help_ = await shop.ask("help", channel=GENERAL)
    assert "/relaine refund <order> <amount>" in help_.text
    form = await next_view(shop, ADA, ws.click(ADA, help_, "Ask"))
    assert f"<#{GENERAL}>" in (await ws.submit(ADA, form, {"order": "A-1", "amount": "2"})).text

    assert "refund" not in (await shop.ask("help", BEN)).text.lower()
    assert "do not let you ask for refund" in (await shop.ask("refund", BEN)).text
    assert ws.modal(BEN) is None
    assert labels(await next_view(shop, BEN, ws.command(BEN, APPROVALS, ""))) == [
        "Update a task",
        "Launch a campaign",
    ]

    many = "".join(f'[actions.launch{n}]\ndescription = "{"long " * 190}"\n' for n in range(120))
    shop.config.write_text(SHOP + many)
    await shop.reload()
    message, seen = await shop.ask("help"), []
    while True:
        check_message("Help", message.blocks)
        seen += [button.value for button in message.buttons if button.label == "Ask"]
        if (last := labels(message)[-1]) == "Ask":
            break
        message = await shop.click(ADA, message, last)
    assert seen == ["refund", "launch", *(f"launch{n}" for n in range(120))]

    await ws.open_home(ADA)
    home = await ws.until(lambda: ws.home(ADA))
    check_view(home.content)
    rest = await opened(shop, ADA, home, "117 more")
    form = await next_view(shop, ADA, ws.click(ADA, rest, "Ask"))
    made = await ws.submit(ADA, form, {"form:parameters": "{}"})
    assert (await ws.until(lambda: shop.card(id_of(made)))).channel == APPROVALS
