"""A declared action's draft holds what the words support, whatever the model says, and tells of the rest."""

import pytest

from relaine_bot.domain.params import ActionSpec
from relaine_bot.reading import OllamaModel
from relaine_bot.tasks import grammar
from relaine_bot.wording import speaking
from relaine_bot.wording.retelling import retold

TEXT, WHOLE, NUMBER, SWITCH = ({"type": kind} for kind in ("string", "integer", "number", "boolean"))
DAY = {"type": "string", "format": "date"}


def action(name, description, required, **properties):
    schema = {"type": "object", "required": required.split(), "properties": properties}
    return ActionSpec(name, description, schema)


REFUND = action(
    "refund_order",
    "Refund an order",
    "order amount",
    order=TEXT,
    amount=NUMBER,
    fee=NUMBER,
    customer=TEXT,
    reason=TEXT,
    notify=SWITCH,
)
DEPLOY = action(
    "deploy",
    "Deploy a service",
    "service",
    service=TEXT,
    target={"enum": ["staging", "production"]},
    replicas=WHOLE,
    timeout={**WHOLE, "description": "In seconds"},
    skip_tests=SWITCH,
)
RESIZE = action("resize", "Resize the banner", "width height", width=WHOLE, height=WHOLE)
MOVE = action("move_stock", "Move stock", "source destination", source=TEXT, destination=TEXT)
FREEZE = action("freeze", "Freeze releases", "start end", start=DAY, end=DAY)
MERGE = action("merge", "Merge two accounts", "account1 account2", account1=WHOLE, account2=WHOLE)
DRAIN = action("drain", "Drain nodes", "nodes", nodes={"type": "array", "items": WHOLE}, minutes=WHOLE)
CHARGE = action("charge", "Charge a card", "amount_cents", amount_cents=WHOLE)
CLOSE = action("close_books", "Close the books", "day", day={**TEXT, "description": "As DD/MM/YYYY"})
LINE = {"properties": {"name": TEXT, "quantity": WHOLE}}
BUY = action("buy", "Buy supplies", "lines", lines={"items": LINE})
REBOOT = action("reboot", "Reboot the rack", "at", at={**TEXT, "format": "date-time"})
CREDIT = action("credit", "Credit an account", "account amount", account=WHOLE, amount=NUMBER)
A17 = {"order": "A-17", "amount": 20}


def discount(description):
    return action("discount", "Discount the shop", "rate", rate={**NUMBER, "description": description})


@pytest.fixture
def read(model: OllamaModel, faulty_ollama, context):
    async def read(spec, text, said):
        faulty_ollama.replies = [{"action": spec.name, "params": said, "rationale": "The model's reason."}]
        reading = await grammar.readers([spec], model).ask_model(text, context)
        with speaking("fr"):
            assert all(retold(it) != it for it in (reading.message, reading.note) if it)
        return reading

    return read


async def test_what_the_words_prove_is_filled_or_corrected(read):
    for spec, text, said, proved in [
        (
            RESIZE,
            "resize to width 800 height 200",
            {"width": 200, "height": 800},
            {"width": 800, "height": 200},
        ),
        (REFUND, "refund 20 on A-17 with a fee of 2", A17, {**A17, "fee": 2}),
        (REFUND, "refund 20 on order A-17", {"order": "order A-17", "amount": 20, "fee": 17}, A17),
        (REFUND, "refund 20 on order A-17", {"order": "17", "amount": 20, "customer": "A-17"}, A17),
        (
            REFUND,
            "refund 20 on A-17 to Acme Foods",
            {**A17, "customer": "Acme"},
            {**A17, "customer": "Acme Foods"},
        ),
        (REFUND, "refund 20 on A-17 for customer Acme", A17, {**A17, "customer": "Acme"}),
        (
            REFUND,
            'refund 20 on A-17: "late, and wet"',
            {**A17, "reason": "late"},
            {**A17, "reason": "late, and wet"},
        ),
        (REFUND, "refund 20 on A-17, do not notify them", {**A17, "notify": True}, {**A17, "notify": False}),
        (REFUND, "refund 20 on A-17 and notify them", A17, {**A17, "notify": True}),
        (
            REFUND,
            "refund 20 on A-17 to Acme, Lyon",
            {**A17, "customer": "Acme"},
            {**A17, "customer": "Acme, Lyon"},
        ),
        (REFUND, "refund 20 off A-17", {**A17, "reason": "refund"}, A17),
        (
            DEPLOY,
            "deploy api-gateway to staging",
            {"service": "api"},
            {"service": "api-gateway", "target": "staging"},
        ),
        (DEPLOY, "deploy web without tests", {"service": "web"}, {"service": "web", "skip_tests": True}),
        (
            DEPLOY,
            "déploie web, 90 secondes, 3 replicas",
            {"service": "web", "replicas": 90, "timeout": 3},
            {"service": "web", "replicas": 3, "timeout": 90},
        ),
        (
            MOVE,
            "move stock to Lyon from Lille",
            {"source": "Lyon", "destination": "Lille"},
            {"source": "Lille", "destination": "Lyon"},
        ),
        (
            FREEZE,
            "freeze from 3 April to 9 April",
            {"start": "9 April", "end": "3 April"},
            {"start": "2026-04-03", "end": "2026-04-09"},
        ),
        (MERGE, "merge the two accounts 41 and 52", {"account1": 2}, {"account1": 41, "account2": 52}),
        (
            DRAIN,
            "drain nodes 4, 5 and 6, 10 minutes",
            {"nodes": [4, 4], "minutes": 10},
            {"nodes": [4, 5, 6], "minutes": 10},
        ),
        (DEPLOY, "deploy web, don't skip tests", {"service": "web"}, {"service": "web", "skip_tests": False}),
        (CREDIT, "credit 45 to account 881", {"account": 45, "amount": 881}, {"account": 881, "amount": 45}),
        (REBOOT, "reboot tomorrow at 3pm", {"at": "2024-01-01T15:00Z"}, {"at": "2026-03-12T15:00:00+01:00"}),
        (discount("In percent"), "discount by 5%", {"rate": 0.05}, {"rate": 5}),
        (discount("From 0 to 1"), "discount by 5%", {"rate": 5}, {"rate": 0.05}),
        (CLOSE, "close the books on 3 April", {"day": "2026-04-03"}, {"day": "03/04/2026"}),
    ]:
        reading = await read(spec, text, said)
        assert (reading.outcome, reading.params, reading.message) == ("draft", proved, ""), text


async def test_what_the_words_leave_open_is_a_question(read):
    for spec, text, said, question in [
        (RESIZE, "resize to 800 and 200", {"width": 800, "height": 200}, "do not settle the width"),
        (REFUND, "refund A-17 on 3 April", {"order": "A-17", "amount": 3}, "amount is missing"),
        (REFUND, "refund 20 on A-17, or maybe 30", A17, "“30” is left over"),
        (REFUND, "refund 20 on A-17 to Acme", A17, "“Acme” is left over"),
        (REFUND, "refund 20 on A-17, wet parcel", {**A17, "reason": "wet"}, "do not settle the reason"),
        (REFUND, "refund 20 on A-17 and notify them", {**A17, "notify": False}, "do not settle the notify"),
        (REFUND, "cancel order A-17, worth 20", A17, "Do you mean refund_order"),
        (RESIZE, "my desk has width 80 and height 70", {"width": 80, "height": 70}, "Do you mean resize"),
        (
            DEPLOY,
            "deploy web, not to production",
            {"service": "web", "target": "production"},
            "settle the target",
        ),
        (
            DEPLOY,
            "deploy web to staging and production",
            {"service": "web", "target": "staging"},
            "“production”",
        ),
        (
            DEPLOY,
            "deploy web, timeout 5 minutes",
            {"service": "web", "timeout": 5},
            "another unit than “5 minutes”",
        ),
        (
            DEPLOY,
            "deploy web, replicas from 3 to 5",
            {"service": "web", "replicas": 5},
            "settle the replicas",
        ),
        (DEPLOY, "deploy web and mail to staging", {"service": "web"}, "do not settle the service"),
        (CREDIT, "credit half of 90 to account 881", {"account": 881, "amount": 90}, "“half” is left over"),
        (BUY, "buy 2 chairs and 3 desks", {"lines": [{"name": "chairs", "quantity": 3}]}, "lines.quantity"),
        (CHARGE, "charge $20", {"amount_cents": 20}, "another unit than “$20”"),
        (FREEZE, "freeze on Friday", {"start": "Friday", "end": "Friday"}, "do not settle the end"),
        (discount("How much"), "discount by 5%", {"rate": 5}, "could be 5 or 0.05"),
    ]:
        reading = await read(spec, text, said)
        assert reading.outcome == "needs_input" and question in reading.message, text


async def test_what_no_parameter_took_is_pointed_out(read):
    text = 'resize "Spring" for Acme by Friday, width 8 cm and height 2 cm, without cropping'
    reading = await read(RESIZE, text, {"width": 8, "height": 2})
    assert reading.outcome == "draft"
    assert all(f"{it}”" in reading.message for it in ("Spring", "Acme", "Friday", "cm", "without cropping"))


async def test_prose_may_be_reworded_but_not_added_to(read):
    text = "refund 20 on A-17, the parcel was soaked and it arrived late"
    for reason, outcome in [
        ("The parcel arrived late and soaked.", "draft"),
        ("The parcel was stolen by the driver.", "needs_input"),
    ]:
        reading = await read(REFUND, text, {**A17, "reason": reason})
        assert (reading.outcome, reading.params["reason"]) == (outcome, reason)
