"""`relaine manifest`: what to paste into Slack."""

import json

import httpx
import yaml

from relaine_bot.errors import InvalidInput
from relaine_bot.slack.manifest import manifest


def print_manifest(public_url: str | None, *, as_json: bool) -> None:
    content = manifest(None if public_url is None else _reachable_by_slack(public_url))
    if as_json:
        print(json.dumps(content, indent=2))
    else:
        print(yaml.safe_dump(content, sort_keys=False, width=120), end="")


def _reachable_by_slack(typed: str) -> str:
    wrong = InvalidInput(
        "--url is where Slack reaches Relaine, as in https://relaine.example.com: "
        "HTTPS, with no password and no query."
    )
    text = typed.strip().strip("“”‘’")
    try:
        url = httpx.URL(text if "://" in text else f"https://{text}")
    except httpx.InvalidURL as error:
        raise wrong from error
    if url.scheme != "https" or not url.host or url.userinfo or url.query or url.fragment or " " in text:
        raise wrong
    return str(url)
