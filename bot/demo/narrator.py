"""Tells what happens in the sandbox. Every event line comes from a webhook that it sent."""

from __future__ import annotations

import asyncio
import re
import time

from rich.console import Console, RenderableType
from rich.markdown import Markdown
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from bot.facts import CANDIDATE_PREFIX
from bot.sandbox import Sandbox
from bot.sandbox.model import Json

WIDTH = 100
READING_PAUSE = 0.25  # seconds after each line, on a terminal
STYLES = {"maintainer": "cyan", "reviewer": "blue", "trunkline": "magenta", "CI": "yellow"}
HIDDEN = re.compile(r"<!--.*?-->")
ERROR_LINE = re.compile(r"^\w+Error: .*", re.MULTILINE)


class Narrator:
    def __init__(self, github: Sandbox, console: Console) -> None:
        self._github, self._console = github, console
        self._told = github.webhooks.log[-1].id if github.webhooks.log else 0
        self._began = time.time()
        self._subjects: dict[str, str] = {}  # what each branch holds

    def show(self, text: RenderableType = "") -> None:
        self._console.print(text, width=min(WIDTH, self._console.width))

    def chapter(self, title: str, intro: str = "") -> None:
        self.show(f"\n[bold]{title}[/]" + (intro and f"\n[dim]{intro}[/]") + "\n")

    async def catch_up(self) -> None:
        for delivery in [it for it in self._github.webhooks.log if it.id > self._told]:
            self._told = delivery.id
            if told := self._tell(delivery.name, delivery.payload):
                who, what = told
                row = Table.grid(padding=(0, 2))
                row.add_column(width=7, justify="right", style="dim")
                row.add_column(width=10, style=STYLES.get(who, ""))
                row.add_column(overflow="fold")
                row.add_row(f"{delivery.time - self._began:.1f}s", who, what)
                self.show(row)
                await asyncio.sleep(READING_PAUSE if self._console.is_terminal else 0)

    def _tell(self, event: str, payload: Json) -> tuple[str, RenderableType] | None:
        who = payload["sender"]["login"].removesuffix("[bot]")
        what: RenderableType | None = None
        if event == "check_run.completed":
            who, what = "CI", self._result(payload["check_run"])
        elif event == "issue_comment.created":
            what = _comment(payload["issue"]["number"], payload["comment"])
        elif "pull_request" in payload:
            what = self._pull(event, payload["pull_request"])
        return (who, what) if what else None

    def _pull(self, event: str, pull: Json) -> Text | None:
        number, branch = f"#{pull['number']}", pull["head"]["ref"]
        if branch.startswith(CANDIDATE_PREFIX):
            if event != "pull_request.opened":
                return None
            held = [f"#{it}" for it in re.findall(r"PR (\d+)", pull["body"])]
            self._subjects[branch] = " + ".join(["main", *held])
            kind = "draft PR" if pull["draft"] else "PR"
            return Text(f"tests {self._subjects[branch]} in a {kind} of its own")
        self._subjects[branch] = number
        match event:
            case "pull_request.opened":
                return Text.assemble(
                    f"opens {number} ",
                    (pull["title"], "italic"),
                    (f" ({pull['head']['sha'][:7]})", "dim"),
                )
            case "pull_request_review.submitted":
                return Text(f"approves {number}")
            case "pull_request.synchronize":
                commit = self._github.people.log(pull["head"]["sha"])[0]
                return Text.assemble(
                    f"pushes to {number} ",
                    (commit.subject, "italic"),
                    (f" ({commit.sha[:7]})", "dim"),
                )
            case "pull_request.closed" if pull["merged"]:
                return Text(f"merges {number} as {pull['merge_commit_sha'][:7]}", "bold green")
        return None

    def _result(self, check: Json) -> Text | None:
        job = next((it for it in self._github.ci.jobs if it.check.id == check["id"]), None)
        if job is None or job.trigger.event == "push":
            return None
        if job.name == "title" and check["conclusion"] == "success":
            return None  # it would double the lines, and tell nothing
        on = f" on {self._subjects.get(job.branch, job.branch)}"
        if check["conclusion"] == "success":
            ran = re.search(r"Ran (\d+ tests?)", job.check.log)
            note = f" ({job.head[:7]}, {ran[1]})" if ran else ""
            return Text.assemble((f"{job.name} passes", "green"), on, (note, "dim"))
        if check["conclusion"] == "failure":
            error = "".join(f"\n{line}" for line in ERROR_LINE.findall(job.check.log)[:1])
            return Text.assemble((f"{job.name} fails", "bold red"), on, (error, "red"))
        return Text(f"{job.name} is {check['conclusion']}{on}", "dim")


def _comment(number: int, comment: Json) -> RenderableType | None:
    if comment["user"]["type"] != "Bot":
        return Text.assemble(f"comments on #{number}: ", (comment["body"], "bold"))
    heading, _, rest = HIDDEN.sub("", comment["body"]).strip().partition("\n")
    if heading == "### Merge started":
        return Text.assemble(f"replies on #{number}: ", ("Merge started", "bold"))
    if heading == "### Merge failed":
        # The sandbox has no web pages to link to.
        body = Markdown(re.sub(r"\[(`[^`]*`)\]\(\S+\)", r"\1", rest), hyperlinks=False)
        title = f"replies on #{number}: [bold]Merge failed[/]"
        return Panel(body, title=title, title_align="left", border_style="red")
    return None
