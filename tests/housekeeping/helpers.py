from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LABELER = ".github/labeler.yml"
IMPLICATIONS = ".github/label_to_label.yml"
PROBOT = ".github/pytorch-probot.yml"


def real(name):
    path = ROOT.parent / "shared" / "real" / name
    if not path.exists():
        pytest.skip("the other projects' files are not here")
    return path.read_text(encoding="utf-8")


def as_people_save(text):
    """The same file after an editor, or a paste, has had its way."""
    spaced = "".join(f"{line}  \n" for line in text.splitlines())
    return [text, "\ufeff" + text, text.replace("\n", "\r\n"), spaced, f"\n{text.rstrip()}"]


def labels(pr):
    return {label.name for label in pr.pull.labels}


def unlabel(repo, pr, name):
    repo.api("maintainer", "DELETE", f"issues/{pr.number}/labels/{name}")


def tags(repo):
    refs = repo.repo.refs
    return {r.removeprefix("refs/tags/"): refs[r] for r in refs if r.startswith("refs/tags/")}


def asked(pr):
    return {getattr(who, "login", None) or who.slug for who in pr.pull.requested}


def reports(repo, pr, name):
    found = repo.api("admin", "GET", f"commits/{pr.head}/check-runs")["check_runs"]
    return [run for run in found if run["name"] == name]
