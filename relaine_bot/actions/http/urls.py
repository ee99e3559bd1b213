"""A URL with `{name}` in it. A value is within one segment of the path, or one value of the query."""

import re
from collections.abc import Callable
from functools import partial
from urllib.parse import quote

import httpx

from relaine_bot.actions.surroundings import VARIABLE
from relaine_bot.actions.templates import fill, placeholders, text_of
from relaine_bot.domain import InvalidParams
from relaine_bot.evidence import JsonObject

# Of all its values together, once encoded. A card shows them whole, and servers refuse a long line.
VALUES_MAX_LENGTH = 2000

_PARTS = re.compile(r"(?P<origin>[^/]*//[^/?#]*)[^?#]*(?:\?(?P<query>[^#]*))?(?P<fragment>.*)", re.DOTALL)
_encoded = partial(quote, safe="", errors="surrogatepass")


def checked_url(text: str) -> str:
    """Raises `ValueError`."""
    text = text.strip()
    if parts := _PARTS.fullmatch(text):
        keys = " ".join(pair.partition("=")[0] for pair in (parts["query"] or "").split("&"))
        if names := placeholders(parts["origin"]):
            raise ValueError(f"{{{names[0]}}} would let a caller choose the host. Move it into the path")
        if names := placeholders(f"{keys} {parts['fragment']}"):
            raise ValueError(f"{{{names[0]}}} must be in the path, or after = in the query. Move it")
    try:
        url = httpx.URL(VARIABLE.sub("1", text) if "://" in text else "")
    except httpx.InvalidURL as error:
        raise ValueError("It is not a URL. Check the host and the port") from error
    if url.scheme not in ("http", "https") or not url.host:
        raise ValueError("Write a whole URL, beginning with https:// or http://")
    if url.userinfo:
        raise ValueError("Cards show the URL, so move the password into headers")
    if placeholders(text) and re.search(r"%[0-9A-Fa-f]?\{", text):
        raise ValueError("A value would finish the % before it. Write %25 for a percent sign")
    return text


def is_template(url: str) -> bool:
    """Any other is sent as it is written, even with JSON in its query."""
    return bool(placeholders(url)) or "{{" in url


def filled(url: str, params: JsonObject, expand: Callable[[str], str] = str) -> str:
    """`expand` is given each `${NAME}`. Raises `InvalidParams`."""
    texts = {name: _encoded(text_of(name, params)) for name in placeholders(url)}
    # Encoding would not help: clients and servers alike read these as another path.
    if unfit := [name for name, text in texts.items() if text in ("", ".", "..")]:
        why = 'goes into a URL, so it cannot be empty, "." or "..".'
        raise InvalidParams({name: f"The {name} {why}" for name in unfit})
    if sum(map(len, texts.values())) > VALUES_MAX_LENGTH:
        longest = max(texts, key=lambda name: len(texts[name]))
        raise InvalidParams({longest: f"The {longest} is too long to go into a URL."})
    return fill(url, params, quote=_encoded, expand=expand) if is_template(url) else expand(url)


def origin(url: str) -> str:
    """As it is written, so that no variable need be set to tell where headers may go."""
    parts = _PARTS.fullmatch(url)
    return parts["origin"].lower() if parts else url
