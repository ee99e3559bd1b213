"""What can be done once a person has approved it."""

from relaine_bot.actions.classes import Failed, PythonAction

__all__ = ["Failed", "PythonAction"]
