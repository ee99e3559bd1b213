"""`relaine doctor`: checks the set-up, changes nothing, and is safe to run beside the bot."""

import json
import logging
import shutil
from collections import Counter
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from relaine_bot.cli.demo import STATE_FILE, connected_to
from relaine_bot.cli.doctor.actions import check_actions
from relaine_bot.cli.doctor.files import check_config, check_database, check_keys
from relaine_bot.cli.doctor.findings import Findings
from relaine_bot.cli.doctor.services import check_listener, check_model
from relaine_bot.cli.doctor.slack import check_slack
from relaine_bot.cli.doctor.webhooks import check_webhooks
from relaine_bot.domain import visible
from relaine_bot.errors import SettingsError
from relaine_bot.logs import start_logging
from relaine_bot.policy.file import config_path
from relaine_bot.settings import Settings
from relaine_bot.slack.manifest import manifest
from relaine_bot.workspace import Workspace


async def examine(settings: Settings) -> Findings:
    findings = Findings()
    config = check_config(settings, findings)
    if config and (path := config_path(settings.config)):
        await check_actions(config, path, findings, settings.demo_flag)
        await check_webhooks(settings, config, path, findings)
    await check_slack(settings, config, findings)
    await check_model(settings, findings)
    check_keys(settings, findings)
    await check_database(settings, config, findings)
    await check_listener(settings, findings)
    return findings


async def _examine_demo(settings: Settings) -> Findings:
    """Slack's part is played by a copy of the demo's workspace, so the demo need not be running."""
    if not settings.data_dir.exists():
        raise SettingsError("The demo has not run here yet. Start it with: relaine demo")
    with TemporaryDirectory() as folder:
        with suppress(FileNotFoundError):
            shutil.copy(settings.data_dir / STATE_FILE, folder)
        async with Workspace(manifest(), state_path=Path(folder, STATE_FILE)) as workspace:
            return await examine(connected_to(workspace, settings))


async def run_doctor(*, as_json: bool, demo: bool) -> bool:
    """Whether nothing failed."""
    start_logging(logging.ERROR)
    findings = await (_examine_demo if demo else examine)(Settings.load(demo=demo))
    counts = Counter(finding.status for finding in findings)
    if as_json:
        print(json.dumps({"ok": not counts["failed"], "checks": [found._asdict() for found in findings]}))
    else:
        for check, status, message in findings:
            shown = visible(message, keep_lines=True).replace("\n", "\n" + " " * 19)
            print(f"{status.upper() if status == 'failed' else status:<8} {check:<9} {shown}")
        print(f"\nFailed: {counts['failed']}. Warnings: {counts['warning']}.")
    return not counts["failed"]
