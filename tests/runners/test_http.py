"""The HTTP runner and HTTP previews, against a loopback server that keeps each request as it came."""

import asyncio
import json
import threading
import tomllib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, unquote

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from relaine_bot.actions.config import ActionConfig
from relaine_bot.actions.http import preview as http_preview
from relaine_bot.actions.protocol import PreviewFailed
from relaine_bot.actions.runners import declare
from relaine_bot.actions.surroundings import Surroundings
from relaine_bot.domain import InvalidParams

KEY = "sk-shop-93f1c2"
ORDER = {"customer": {"name": "Ada"}, "refunded": 0, "id": 2**63}
REFUND = """
params = { required = ["order", "why"] }
headers = { Authorization = "Bearer ${KEY}" }
url = "SHOP/orders/{order}/refunds?why={why}&v=2"
"""
AWKWARD = ["/", "\\", ".", "..", "../", "-", "--", "'", '"', "\n", "\r\n", "\0", " ", "?", "#", "&", "=", "+"]
values = st.lists(
    st.sampled_from([*AWKWARD, "%2e", "%", "@", ":", ";", "{why}", "${KEY}", "é", "a"]), max_size=4
).map("".join)


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        seen = SimpleNamespace(method=self.command, target=self.path, headers=self.headers, body=body)
        self.server.seen.append(seen)
        status, reply = self.server.reply
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write((reply if isinstance(reply, str) else json.dumps(reply)).encode())

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        pass


@contextmanager
def listening():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.reply, server.url = [], (200, ORDER), f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def shop():
    with listening() as server:
        yield server


def declared(written, url=""):
    config = ActionConfig.model_validate(tomllib.loads(written.replace("SHOP", url)))
    return declare("refund", config, Surroundings({"KEY": KEY}))


async def sent(action, params):
    call = SimpleNamespace(params=await action.normalise(params), proposal_id="P-1", timeout_seconds=20)
    return await action.send(call)


def test_a_parameter_stays_one_value_or_is_refused_under_its_name_when_asked(shop):
    action = declared(REFUND + 'preview.url = "SHOP/orders/{order}/refunds?why={why}&v=2"', shop.url)

    @settings(max_examples=80)
    @given(order=values, why=values)
    @example(order="../../admin", why="x&v=3")
    @example(order="..", why="")
    @example(order="${KEY}", why="a\r\nX-Evil: 1")
    def check(order, why):
        params = {"order": order, "why": why}
        shop.seen.clear()
        if unfit := {name for name, it in params.items() if it in ("", ".", "..") or "\0" in it}:
            with pytest.raises(InvalidParams) as refused:
                asyncio.run(action.normalise(params))
            assert set(refused.value.problems) <= unfit and not shop.seen
            return
        asyncio.run(action.preview(params))
        asyncio.run(sent(action, params))
        read, made = shop.seen
        path, _, query = made.target.partition("?")
        assert [unquote(segment) for segment in path.split("/")] == ["", "orders", order, "refunds"]
        assert parse_qsl(query, strict_parsing=True) == [("why", why), ("v", "2")]
        assert action.terms(params).destination == f"POST {shop.url}{made.target}"
        assert (read.method, read.target) == ("GET", made.target)

    check()


@pytest.mark.parametrize("order", [None, ["A"], {"a": 1}, "é" * 400])
async def test_what_a_url_cannot_hold_is_refused(order):
    with pytest.raises(InvalidParams) as refused:
        await declared(REFUND, "https://shop.example").normalise({"order": order, "why": "torn"})
    assert list(refused.value.problems) == ["order"]


@pytest.mark.parametrize(
    ("method", "more", "body"),
    [("put", {"b": 2.0, "a": "é"}, '{"b":2.0,"a":"é"}'), ("PATCH", {}, "{}"), ("DELETE", {}, "")],
)
async def test_the_body_holds_what_the_url_does_not(shop, method, more, body):
    action, params = declared(f'{REFUND}method = "{method}"', shop.url), {"order": 7, "why": True} | more
    await sent(action, params)

    [made] = shop.seen
    assert (made.method, made.target) == (method.upper(), "/orders/7/refunds?why=true&v=2")
    assert (made.body.decode(), made.headers["Content-Type"]) == (body, "application/json" if body else None)
    assert action.outgoing(params).partition("\n\n")[2] == body


async def test_a_released_declaration_keeps_its_definition_and_its_request(shop):
    written = """url = 'SHOP/r?q={"a":{"b":1}}'\nheaders = { X-Key = "${KEY}", X-Note = "{order}" }"""
    # As the first release worked it out.
    assert declared(written, "https://shop.example").definition == (
        "ded762742ca5ab8db7b24038eede485d43c82e0c3e437ad730f14023cd221c08"
    )
    await sent(declared(written, shop.url), {"order": "A"})

    [made] = shop.seen
    assert (made.method, unquote(made.target), made.body) == ("POST", '/r?q={"a":{"b":1}}', b'{"order":"A"}')
    assert (made.headers["X-Key"], made.headers["X-Note"]) == (KEY, "{order}")


async def test_a_preview_takes_the_actions_headers_only_to_the_same_origin(shop):
    show = 'show = { Who = "customer.name", Id = "id", Gone = "nothing", Odd = "refunded < customer.name" }'
    written = REFUND + 'preview = { url = "THERE/orders/{order}", ' + show + " }"
    with listening() as other:
        for server in (shop, other):
            action = declared(written.replace("THERE", server.url), shop.url)
            shown = await action.preview({"order": "A"})
            assert list(shown.items()) == [("Who", "Ada"), ("Id", str(2**63)), ("Gone", None), ("Odd", None)]
    assert [it.seen[0].headers["Authorization"] for it in (shop, other)] == [f"Bearer {KEY}", None]


async def test_with_no_show_a_preview_is_the_whole_reply_without_our_secret(shop):
    action = declared(REFUND + 'preview.url = "SHOP/"', shop.url)
    shop.reply = 200, {"plan": "pro", "key": KEY}
    assert await action.preview({}) == {"plan": "pro", "key": "[hidden]"}
    shop.reply = 200, "active\n"
    assert await action.preview({}) == {"Now": "active"}


async def test_a_preview_that_cannot_be_read_says_why(shop, dead_address, monkeypatch):
    written = REFUND + 'preview = { url = "SHOP/", show = { Note = "note" } }'
    replies = {
        r"find that, .* 404: No order for \[hidden\]$": (404, {"error": {"message": f"No order\nfor {KEY}"}}),
        r"answered 302\.": (302, ""),
        "is not JSON": (200, "<html>"),
        "longer than 256 KB": (200, {"note": "x" * 270_000}),
        "too long for a card": (200, {"note": "x" * 20_000}),
    }
    for told, shop.reply in replies.items():
        with pytest.raises(PreviewFailed, match=told):
            await declared(written, shop.url).preview({})
    assert len(shop.seen) == len(replies)
    with pytest.raises(PreviewFailed, match="could not be reached"):
        await declared(written, dead_address).preview({})

    monkeypatch.setattr(http_preview, "SECONDS", 0.2)
    async with await asyncio.start_server(lambda *line: shop.seen.append(line), "127.0.0.1", 0) as silent:
        with pytest.raises(PreviewFailed, match=r"that up within|could not be reached"):
            await declared(written, f"http://127.0.0.1:{silent.sockets[0].getsockname()[1]}").preview({})
        for _, writer in shop.seen[len(replies) :]:
            writer.close()


async def test_a_result_is_picked_from_any_reply_and_is_bounded(shop):
    action = declared(REFUND + 'result = { Id = "id", Note = "note" }', shop.url)
    params = {"order": "A", "why": "torn"}
    shop.reply = 201, {"id": 7, "note": "x" * 70_000}
    output = (await sent(action, params)).output
    assert (output["truncated"], output["result"]) == (True, {"Id": 7, "Note": "x" * 1999 + "…"})
    shop.reply = 200, "done"
    assert (await sent(action, params)).output["result"] == {"Id": None, "Note": None}
