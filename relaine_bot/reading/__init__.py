"""Words in, draft out. A reader recommends; it has no store, no keys and no way to decide."""

from relaine_bot.reading.date_phrases import resolve_past_day
from relaine_bot.reading.ollama_model import OllamaModel, Progress
from relaine_bot.reading.readers import Grammar, Readers

__all__ = ["Grammar", "OllamaModel", "Progress", "Readers", "resolve_past_day"]
