"""`relaine.toml`: rules, actions and budgets."""

from relaine_bot.config.file import load_config
from relaine_bot.config.sections import ActionConfig, Config

__all__ = ["ActionConfig", "Config", "load_config"]
