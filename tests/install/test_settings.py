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


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("TRUNKLINE_WEB_URL=https://me:hunter2@g.example", "must not hold"),
        ('TRUNKLINE_DATABASE_URL="postgresql://me:hunter2@db/bot', "line 3: not NAME=value"),
        ("TRUNKLINE_WEBHOOK_SECRET: hunter2", "line 3: not NAME=value"),
        ("TRUNKLINE_DATA_DIR=~no-such-user/data", "home folder"),
        ("TRUNKLINE_SWEEP_SECONDS=inf", "TRUNKLINE_SWEEP_SECONDS"),
    ],
)
def test_a_bad_line_is_named_and_its_secret_is_not_repeated(tmp_path, line, said):
    (file := tmp_path / "trunkline.env").write_text(
        f"# Ours\n\n{line}\n", "utf-8-sig", newline="\r\n"
    )
    with pytest.raises(SettingsError, match=said) as refusal:
        read_settings(file)
    assert "hunter2" not in str(refusal.value)


async def test_a_data_folder_that_cannot_be_made_is_named(folder, github):
    (folder / "file").touch()
    given = {name.removeprefix("TRUNKLINE_").lower(): it for name, it in github.bot_env(0).items()}
    with pytest.raises(SettingsError, match="TRUNKLINE_DATA_DIR cannot be written"):
        async with open_server(Settings(**given | {"data_dir": folder / "file/data"})):
            pass
