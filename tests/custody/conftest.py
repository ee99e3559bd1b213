import asyncio
import os

import pytest

from tests.support.history import make_history


@pytest.fixture(scope="session")
def history(tmp_path_factory):
    """Made once. Tests change only their own copies of it."""
    folder = tmp_path_factory.mktemp("history")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("RELAINE_", "SLACK_", "OLLAMA_"))]:
            patch.delenv(name)
        patch.chdir(folder)
        return asyncio.run(make_history(folder, patch))
