"""Actions and previews that run in a process of their own: a command, or an operator's class."""
