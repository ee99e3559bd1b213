"""From a declaration to the action that carries it out."""

from relaine_bot.actions.config import ActionConfig
from relaine_bot.actions.declared import DeclaredAction, Reader
from relaine_bot.actions.http.action import HttpAction
from relaine_bot.actions.http.preview import HttpPreview
from relaine_bot.actions.programs.command import CommandAction, CommandPreview
from relaine_bot.actions.programs.python import PythonRunner
from relaine_bot.actions.sql.action import SqlAction
from relaine_bot.actions.sql.database import Database
from relaine_bot.actions.sql.preview import SqlPreview
from relaine_bot.actions.surroundings import Surroundings


def declare(name: str, config: ActionConfig, around: Surroundings) -> DeclaredAction:
    reader = _reader(name, config, around)
    if config.url:
        return HttpAction(name, config, around, reader)
    if config.sql and config.database:
        return SqlAction(name, config, Database(name, config.database, around), reader)
    if config.command:
        return CommandAction(name, config, around, reader)
    if config.python:
        return PythonRunner(name, config, around, reader)
    return DeclaredAction(name, config)


def _reader(name: str, config: ActionConfig, around: Surroundings) -> Reader | None:
    preview = config.preview
    if not preview:
        return None
    if preview.url:
        return HttpPreview(name, preview.url, preview.show, config, around)
    if preview.command:
        return CommandPreview(name, config, around)
    if preview.sql and config.database:
        return SqlPreview(preview.sql, preview.show, Database(name, config.database, around))
    return None
