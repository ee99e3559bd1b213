"""`relaine.toml`: rules, actions and budgets."""

from relaine_bot.policy.file import config_path, load_config
from relaine_bot.policy.sections import ActionConfig, Config

__all__ = ["ActionConfig", "Config", "config_path", "load_config"]
