import json
import subprocess
import sys
from pathlib import Path

import requests

PROGRAM = "import typer; from bot.cli.sandbox import sandbox; typer.run(sandbox)"


def test_the_command_publishes_its_contract_and_stops_on_sigterm(tmp_path):
    argv = [sys.executable, "-c", PROGRAM, "--dir", "site"]
    with (
        subprocess.Popen(argv, cwd=tmp_path, stdout=subprocess.PIPE) as process,
        requests.Session() as http,
    ):
        try:
            process.stdout.readline()
            facts = json.loads((tmp_path / "site" / "sandbox.json").read_text())
            http.trust_env = False
            http.headers["Authorization"] = f"token {facts['tokens']['admin']}"
            commits = http.get(f"{facts['api_url']}/repos/{facts['repo']}/commits").json()
            switch = http.put(facts["web_url"] + "/_sandbox/webhooks", json={"deliver": False})
            assert (len(commits), switch.status_code) == (1, 200)
            assert http.get(facts["web_url"] + "/_sandbox/requests").json() == []
        finally:
            process.terminate()
    assert process.returncode == 0
    assert facts["tokens"].keys() == {"admin", "maintainer", "reviewer", "outsider", "ci"}
    assert Path(facts["bot_env"]["TRUNKLINE_DATA_DIR"]) == tmp_path.resolve() / "site" / "bot"
    assert "PRIVATE KEY" in Path(facts["bot_env"]["TRUNKLINE_PRIVATE_KEY_FILE"]).read_text()
