"""`relaine doctor`: checks the set-up, changes nothing, and is safe to run beside the bot."""

import json
import logging
from collections import Counter

from relaine_bot.cli.doctor.files import check_config, check_database, check_keys
from relaine_bot.cli.doctor.findings import Findings
from relaine_bot.cli.doctor.services import check_listener, check_model
from relaine_bot.cli.doctor.slack import check_slack
from relaine_bot.domain import visible
from relaine_bot.logs import start_logging
from relaine_bot.settings import Settings


async def examine(settings: Settings) -> Findings:
    findings = Findings()
    await check_slack(settings, check_config(settings, findings), findings)
    await check_model(settings, findings)
    check_keys(settings, findings)
    await check_database(settings, findings)
    await check_listener(settings, findings)
    return findings


async def run_doctor(*, as_json: bool) -> bool:
    """Whether nothing failed."""
    start_logging(logging.ERROR)
    findings = await examine(Settings.load())
    counts = Counter(finding.status for finding in findings)
    if as_json:
        print(json.dumps({"ok": not counts["failed"], "checks": [found._asdict() for found in findings]}))
    else:
        for check, status, message in findings:
            shown = visible(message, keep_lines=True).replace("\n", "\n" + " " * 19)
            print(f"{status.upper() if status == 'failed' else status:<8} {check:<9} {shown}")
        print(f"\nFailed: {counts['failed']}. Warnings: {counts['warning']}.")
    return not counts["failed"]
