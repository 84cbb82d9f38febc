import pytest

from bot.settings import Settings, SettingsError, read_settings
from bot.web.server import open_server


@pytest.mark.parametrize(
    ("given", "web", "api"),
    [
        ({"api_url": "https://api.a.ghe.com/"}, "https://a.ghe.com", "https://api.a.ghe.com"),
        ({"api_url": "https://g.example/api/v3"}, "https://g.example", "https://g.example/api/v3"),
        ({"web_url": "https://g.example/api/v3"}, "https://g.example", "https://g.example/api/v3"),
    ],
)
def test_either_address_of_a_site_gives_the_other(given, web, api):
    settings = Settings(**given)
    assert (settings.web_url, settings.api_url) == (web, api)


def test_an_address_with_a_password_is_refused_and_not_repeated(tmp_path):
    with pytest.raises(SettingsError, match="TRUNKLINE_WEB_URL") as refusal:
        read_settings(tmp_path / "none", web_url="https://me:hunter2@g.example")
    assert "hunter2" not in str(refusal.value)


async def test_a_data_folder_that_cannot_be_made_is_named(folder, github):
    (folder / "file").touch()
    given = {name.removeprefix("TRUNKLINE_").lower(): it for name, it in github.bot_env(0).items()}
    with pytest.raises(SettingsError, match="TRUNKLINE_DATA_DIR cannot be written"):
        async with open_server(Settings(**given | {"data_dir": folder / "file/data"})):
            pass
