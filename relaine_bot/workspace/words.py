"""The workspace's own words. The English is the key, and each other language is a file in `languages/`."""

import json
from importlib.resources import files


class Words:
    def __init__(self, language: str) -> None:
        """As in Slack, a language that it does not have is shown in English."""
        known = {file.name: file for file in (files(__package__) / "languages").iterdir()}
        file = known.get(f"{language}.json")
        self.translations: dict[str, str] = json.loads(file.read_bytes()) if file else {}

    def __call__(self, english: str, /, **values: object) -> str:
        text = self.translations.get(english, english)
        return text.format(**values) if values else text
