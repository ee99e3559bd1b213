"""What an operator's declaration does to a call before any card is drawn."""

import pytest

from relaine_bot.errors import InvalidInput, SettingsError
from relaine_bot.policy.rulebook import Config, Rulebook


def declared(environment=None, **keys):
    actions = Rulebook(Config.model_validate({"actions": {"buy": keys}}), {}, environment or {})
    actions.action("BUY").check_secrets()
    return actions.action("BUY")


async def test_defaults_are_applied_before_the_subject_is_named():
    """Scenario 6."""
    params = {"properties": {"Film": {"default": "Launch"}, "clip": {}}}
    action = declared(params=params, cost="1 USD", subject=["Film", "clip"])
    settled = await action.normalise({"clip": 2.0})
    assert (settled, action.terms(settled).subject) == ({"Film": "Launch", "clip": 2}, "clip=2, film=launch")
    with pytest.raises(InvalidInput, match="The clip is missing"):
        await action.normalise({})


async def test_a_reference_is_followed_and_an_unset_secret_stops_the_start():
    params = {"properties": {"size": {"$ref": "#/$defs/size"}}}
    with pytest.raises(InvalidInput, match="The size is not valid"):
        await declared(params=params | {"$defs": {"size": {"type": "integer"}}}).normalise({"size": "big"})
    with pytest.raises(SettingsError, match=r"uses \$\{KEY\}, which is not set"):
        declared(url="https://shop.example/", headers={"X-Key": "${KEY}"})


def test_renewing_a_secret_keeps_approvals_and_moving_the_destination_does_not():
    def definition(**environment):
        return declared(environment, url="https://${HOST}/", headers={"X-Key": "${KEY}"}).definition

    first = definition(HOST="a.example", KEY="1")
    assert definition(HOST="a.example", KEY="2") == first != definition(HOST="b.example", KEY="1")
