import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from tests.support.command import relaine  # noqa: F401
from tests.support.public import public_data

EVENTS = "https://relaine.example.com/slack/events"


@pytest.fixture
def manifest(relaine):  # noqa: F811
    return lambda *options: relaine("manifest", *options)


@pytest.mark.parametrize("options", [(), ("--url", "https://relaine.example.com")])
def test_both_modes_fit_slacks_published_schema(manifest, options):
    schema = json.loads(public_data("slack/manifest/manifest.schema.1.0.0.json").read_text("utf-8"))
    printed = yaml.safe_load(manifest(*options).out)
    jsonschema.validate(printed, schema)
    assert printed == json.loads(manifest(*options, "--json").out)


def test_socket_mode_is_the_file_in_the_repository_and_has_no_url(manifest):
    printed = manifest().out
    assert yaml.safe_load(printed) == yaml.safe_load((Path(__file__).parents[2] / "manifest.yml").read_text())
    assert "url" not in printed


@pytest.mark.parametrize("typed", ["relaine.example.com", "HTTPS://Relaine.example.com/", f" “{EVENTS}” "])
def test_http_mode_has_all_three_urls(manifest, typed):
    printed = yaml.safe_load(manifest("--url", typed).out)
    settings = printed["settings"]
    assert not settings["socket_mode_enabled"]
    assert printed["features"]["slash_commands"][0]["url"] == EVENTS
    assert (
        settings["interactivity"]["request_url"] == settings["event_subscriptions"]["request_url"] == EVENTS
    )


@pytest.mark.parametrize("typed", ["", "http://a.example", "https://me:pw@a.example", "a.example?x=1", "a b"])
def test_an_address_that_slack_would_not_take_is_refused(manifest, typed):
    finished = manifest("--url", typed)
    assert (finished.code, finished.out) == (2, "") and "--url is where Slack reaches" in finished.err
