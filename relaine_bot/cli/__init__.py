"""The `relaine` command. This file imports nothing, so that a hook starts without the other commands."""


def main() -> None:
    from relaine_bot.cli import root

    root.main()
