"""Arguments, files and errors, with no server."""

import io
import sqlite3
import subprocess
import sys
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import pytest
import typer
from rich.cells import cell_len
from rich.console import Console

from bot.cli.arguments import Target, read_end, read_target
from bot.cli.terminal import Columns, plain
from bot.messages.text import code, link

DATABASE = Path("trunkline-data/trunkline.sqlite")


@pytest.mark.parametrize(
    ("text", "number"),
    [
        (" acme/my.app#12\r", 12),
        ("https://github.com/acme/my.app/pull/12", 12),
        ("http://git.example:8080/acme/my.app/pull/12/files?w=1#r3", 12),
        ("github.com/acme/my.app/pull/12#issuecomment-7", 12),
        ("acme/my.app/pull/12", 12),
        ("acme/my.app/", None),
        ("https://github.com/acme/my.app.git", None),
    ],
)
def test_targets_as_people_paste_them(text, number):
    assert read_target(text) == Target("acme/my.app", number)


@pytest.mark.parametrize(
    "text", ["app", "12", "a/b#0", "a/b#" + "9" * 30, "https://h/a/b/issues/3", "https://h/a"]
)
def test_other_targets_are_refused(text):
    with pytest.raises(typer.BadParameter):
        read_target(text)


def test_end_times():
    assert read_end(" 1H 30m", 100) == 5500
    assert read_end("1970-01-02 00:00 utc", 100) == read_end("1970-01-02T02:00+02:00", 100) == 86400
    for text in "30", "soon", "1970-01-01T00:00Z", "2030-13-01", "9999-12-31T23:59-12:00":
        with pytest.raises(typer.BadParameter):
            read_end(text, 100)


def test_stored_markdown_loses_its_marks_and_keeps_its_words():
    stored = f"**Stopped**: {code('a`*b*')}\n\n- {link('[/]', 'https://ci.example/1')} &#27;<i>"
    assert plain(stored) == "Stopped: a`*b*\n[/] \ufffd<i>"
    assert "[/] (https://ci.example/1)" in plain(stored, urls=True)


@pytest.mark.parametrize("width", [24, 80])
def test_a_table_keeps_every_word_within_the_screen(width):
    screen = Console(width=width, file=io.StringIO())
    screen.print(
        Columns(["TITLE*", "PR"], [("日本語 [bold]title[/] of five words", "#12"), ("x", "#3")])
    )
    rows = screen.file.getvalue().splitlines()

    assert {"日本語", "[bold]title[/]", "words", "#12"} <= set(" ".join(rows).split())
    assert max(map(cell_len, rows)) <= width
    assert len({cell_len(row.partition("#")[0]) for row in rows if "#" in row}) == 1


async def test_only_an_upgrade_creates_a_database(trunkline):
    for command in "queue", "stats", "show a/b#1", "cancel a/b#1", "db backup copy":
        assert "There is no database at" in await trunkline(*command.split(), status=1)
    assert not list(Path().iterdir())

    assert "up to date" in await trunkline("db", "upgrade")
    assert "knows no repository yet" in await trunkline("queue")
    assert await trunkline.json("history") == await trunkline.json("audit") == []
    assert (await trunkline.json("stats"))["wait"] is None
    assert "does not know a/b" in await trunkline("pause", "a/b", "--reason", "x", status=1)
    assert "Say why" in await trunkline("pause", "a/b", "--reason", " ", status=2)
    assert "one branch" in await trunkline("resume", "a/b", "-b", "caf\udce9", status=2)
    assert "hex digits" in await trunkline("merge", "a/b#1", "--as", "x", "--sha", "", status=2)

    DATABASE.write_text("")
    assert "Run `trunkline db upgrade`" in await trunkline("queue", status=1)
    DATABASE.write_text("not a database" * 100)
    assert "file is not a database" in await trunkline("queue", status=1)


async def test_a_backup_holds_the_latest_writes_as_they_are_and_replaces_no_file(trunkline):
    DATABASE.parent.mkdir()
    with closing(sqlite3.connect(DATABASE)) as live:
        live.executescript("PRAGMA journal_mode = WAL; CREATE TABLE old AS SELECT 'latest'")
        await trunkline("db", "backup", "copy")

    with closing(sqlite3.connect("copy")) as copy:
        assert copy.execute("SELECT name FROM sqlite_master").fetchall() == [("old",)]
        assert copy.execute("SELECT * FROM old").fetchall() == [("latest",)]
    assert Path("copy").stat().st_mode & 0o777 == 0o600
    assert "exists already" in await trunkline("db", "backup", "copy", status=1)
    assert "cannot be written" in await trunkline("db", "backup", "nowhere/copy", status=1)
    assert sorted(path.name for path in Path().iterdir()) == ["copy", "trunkline-data"]


async def test_config_check_names_each_problem_with_its_line(trunkline):
    assert ".github/trunkline.yml cannot be read" in await trunkline("config", "check", status=1)
    Path("good.yml").write_bytes(b"\xef\xbb\xbfqueue:\r\n  slots: 2\r\n")
    Path("bad.yml").write_text("queue:\n  slot: 2\n")

    assert await trunkline("config", "check", "good.yml") == "good.yml: valid\n"
    said = await trunkline("config", "check", "good.yml", "bad.yml", status=1)
    assert "bad.yml: line 2: unknown key `queue.slot`; did you mean `slots`?" in said


@pytest.mark.parametrize(
    ("name", "text", "status", "said"),
    [
        ("merge_rules.yaml", "- {name: a, patterns: '*', approved_by: []}", 0, "needs no approval"),
        ("merge_rules.yaml", "- {name: a, patterns: '*'}", 1, "`approved_by` is missing"),
        ("label_to_label.yml", "- {any: a, then: b}", 0, "valid"),
        ("label_to_label.yml", "- {then: b}", 1, "needs `any` or `all`"),
        ("trunkline.yaml", "", 0, "the bot reads trunkline.yml"),
    ],
)
async def test_config_check_knows_files_by_name(trunkline, name, text, status, said):
    Path(name).write_text(text)
    assert said in await trunkline("config", "check", name, status=status)


async def test_version(trunkline):
    assert await trunkline("--version") == f"trunkline {version('trunkline')}\n"


def test_help_loads_none_of_the_servers_libraries():
    script = "import sys, bot.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"sqlalchemy", "pydantic", "aiohttp", "github"} & set(loaded)
