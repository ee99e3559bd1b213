"""The `relaine` command. This file imports nothing of ours, so that a hook starts without the others."""

import sys


def main() -> None:
    if sys.argv[1:2] == ["hook"]:
        from relaine_bot.cli import hook

        hook.run_if_plain(sys.argv[2:])

    from relaine_bot.cli import root

    root.main()
