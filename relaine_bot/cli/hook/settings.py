"""What to paste into a coding agent's settings."""

import json
import shlex
import shutil
import sys
from pathlib import Path

from relaine_bot.cli.hook import GRACE_SECONDS
from relaine_bot.cli.hook.hosts import Host

# For a program that is missing, or is killed. Codex ignores status 2 without a reason.
_OR_BLOCK = " || sh -c 'echo The call did not run. >&2; exit 2'"
# For Python to start on a busy machine.
_MARGIN_SECONDS = 20


def settings_for(host: Host, wait: int) -> str:
    script = shutil.which(sys.argv[0])
    # Without -P, a folder of the agent's project could stand in for ours.
    program = [str(Path(script).absolute())] if script else [sys.executable, "-P", "-m", "relaine_bot"]
    command = shlex.join([*program, "hook", host.name, "--wait", str(wait)])

    def entry(is_before: bool) -> object:
        limits = host.limits(wait + GRACE_SECONDS + _MARGIN_SECONDS, is_before=is_before)
        line = command + _OR_BLOCK if is_before else command
        return [{"matcher": "*", "hooks": [{"type": "command", "command": line, **limits}]}]

    hooks = {event: entry(event == host.before) for event in (host.before, *host.after)}
    return json.dumps({"hooks": hooks}, indent=2)
