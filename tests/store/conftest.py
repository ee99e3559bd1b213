import pytest

from relaine_bot.app import utc_now
from relaine_bot.installation import open_for_writing
from relaine_bot.settings import Settings


@pytest.fixture
def settings(tmp_path, database):
    return Settings(data_dir=tmp_path / "data", database_url=database.url)


@pytest.fixture
async def opened(settings):
    async with open_for_writing(settings, utc_now) as opened:
        yield opened


@pytest.fixture
def store(opened):
    return opened[0]
