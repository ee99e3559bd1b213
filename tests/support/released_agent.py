"""An agent for the released client to run: it makes each `ACTION=AMOUNT` call, and prints what came of it."""

import json
import sys

from relaine_bot.client import Client, guard


def double(amount: int) -> int:
    return 2 * amount


def make(action, amount=None):
    """With no amount, it is an action that Relaine runs."""
    if amount:
        return guard(action, timeout=60)(double)(int(amount))
    client = Client()
    result = client.run(client.propose(action))
    assert action in [listed.action for listed in client.proposals()]
    return result


if __name__ == "__main__":
    calls = (argument.split("=") for argument in sys.argv[1:])
    results = [make(*call) for call in calls]
    files = [module.__file__ for name, module in sys.modules.items() if name.startswith("relaine_bot")]
    print(json.dumps({"results": results, "files": files}))
