from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from relaine_bot.domain.reading import Context
from relaine_bot.reading import OllamaModel
from relaine_bot.tasks import grammar
from relaine_bot.tasks.types import CREATE_TASK, UPDATE_TASK
from tests.support.model import faulty_ollama, real_model  # noqa: F401


@pytest.fixture(scope="session")
def context():
    """Wednesday 11 March 2026."""
    tasks = {3: "Renew the TLS certificate", 4: "Order laptops", 5: "Order chairs", 6: "Préparer le budget"}
    return Context(datetime(2026, 3, 11, 10, tzinfo=ZoneInfo("Europe/Paris")), "UME", tasks)


@pytest.fixture(scope="session")
def quickly(context):
    """Quick syntax alone. It never calls its model."""
    readers = grammar.readers([CREATE_TASK, UPDATE_TASK], model=None)
    return lambda text, context=context: readers.read_quickly(text, context)


@pytest.fixture
async def model(faulty_ollama):  # noqa: F811
    model = OllamaModel(host=faulty_ollama.host, name=faulty_ollama.name)
    yield model
    await model.close()


@pytest.fixture
def readers(model):
    return grammar.readers([CREATE_TASK, UPDATE_TASK], model)
