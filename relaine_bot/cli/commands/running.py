"""Commands that set the bot up and run it."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from relaine_bot.cli.commands.options import AsJson, Demo, Params, Since, Until

commands = typer.Typer()
rules = typer.Typer(help="Try the rules in relaine.toml.", no_args_is_help=True)
commands.add_typer(rules, name="rules")


@commands.command()
def demo(
    beside: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="-- COMMAND…", help="Runs for as long as the demo does, such as your service."
        ),
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your own relaine.toml, in place of the demo's.")
    ] = None,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The page's port; 0 takes a free one.")
    ] = 8471,
    browser: Annotated[bool, typer.Option(help="Open the page, if there is a screen.")] = True,
    rate_limits: Annotated[bool, typer.Option(help="Hold the bot to Slack's documented rates.")] = False,
    language: Annotated[
        str | None, typer.Option(metavar="CODE", help="Such as fr. Without it, the configuration's.")
    ] = None,
) -> None:
    """Try Relaine in a browser, with no Slack account."""
    from relaine_bot.cli.demo import run_demo

    run_demo(
        config, beside or [], port=port, open_browser=browser, rate_limits=rate_limits, language=language
    )


@commands.command()
def serve() -> None:
    """Run the bot against Slack."""
    from relaine_bot.cli.serve import run_bot

    asyncio.run(run_bot())


@commands.command()
def doctor(as_json: AsJson = False, demo: Demo = False) -> None:
    """Check the set-up, and say how to mend what is wrong. Changes nothing."""
    from relaine_bot.cli.doctor import run_doctor

    if not asyncio.run(run_doctor(as_json=as_json, demo=demo)):
        raise typer.Exit(1)


@commands.command()
def manifest(
    url: Annotated[
        str | None, typer.Option(metavar="URL", help="For HTTP mode: where Slack reaches Relaine.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print the Slack app's manifest. It is for Socket Mode unless --url is given."""
    from relaine_bot.cli.manifest import print_manifest

    print_manifest(url, as_json=as_json)


@rules.command("test")
def test_rules(
    action: Annotated[str, typer.Argument(help="Such as create_task.")],
    params: Params = None,
    requester: Annotated[str, typer.Option(metavar="WHO", help="A Slack user id, or an agent's name.")] = "",
    groups: Annotated[
        list[str] | None, typer.Option("--group", metavar="@GROUP", help="One that the requester is in.")
    ] = None,
    through: Annotated[
        list[str] | None,
        typer.Option(metavar="AGENTS", help="Who signed its parcel, in order, as in extractor,calculator."),
    ] = None,
    cost: Annotated[
        str | None, typer.Option(metavar="AMOUNT", help="Of an undeclared action, as in '0.90 USD'.")
    ] = None,
    needs_person: Annotated[
        bool, typer.Option("--model-draft", "--edit", help="As if a model drafted it, or a person edited it.")
    ] = False,
    as_json: AsJson = False,
    demo: Demo = False,
) -> None:
    """Show which rule would decide a call, and how."""
    from relaine_bot.cli.rules import try_rules

    try_rules(
        action,
        " ".join(params or ()),
        requester=requester,
        groups=groups or (),
        through=through or (),
        cost=cost,
        needs_person=needs_person,
        as_json=as_json,
        demo=demo,
    )


@rules.command("replay")
def replay_rules(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The rulebook to try.")],
    since: Since = None,
    until: Until = None,
    as_json: AsJson = False,
    demo: Demo = False,
) -> None:
    """Show which past proposals another rulebook would have decided differently. Changes nothing."""
    from relaine_bot.cli import exporting, what_if

    period = exporting.scope_of(None, since, until)
    raise typer.Exit(asyncio.run(what_if.replay_rules(file, period, as_json=as_json, demo=demo)))
