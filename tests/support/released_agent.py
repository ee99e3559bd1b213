"""An agent for the released client to run: it makes each `ACTION=AMOUNT` call, and prints what came of it."""

import json
import sys

from relaine_bot.client import guard


def double(amount: int) -> int:
    return 2 * amount


if __name__ == "__main__":
    calls = (argument.split("=") for argument in sys.argv[1:])
    results = [guard(action, timeout=60)(double)(int(amount)) for action, amount in calls]
    files = [module.__file__ for name, module in sys.modules.items() if name.startswith("relaine_bot")]
    print(json.dumps({"results": results, "files": files}))
