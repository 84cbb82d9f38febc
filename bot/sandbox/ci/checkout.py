"""What `actions/checkout` prints into a job's log: the only record of what the job tested."""

from bot.sandbox.ci.jobs import Job
from bot.sandbox.ci.values import WorkflowError
from bot.sandbox.model import HEADS
from bot.sandbox.world import iso

GIT = "[command]/usr/bin/git"
SHOW_COMMIT = f"{GIT} log -1 --format=%H"


def before(opening: str, own: str) -> str:
    """A job that tells of its own checkout has no other."""
    return own if SHOW_COMMIT in own else opening + own


def log(job: Job) -> str:
    try:
        steps = [it for it in job.steps if str(it.get("uses")).startswith("actions/checkout@")]
        lines = [line for step in steps for line in _lines(job, step["uses"], step.get("with"))]
    except WorkflowError:
        return ""
    stamp = str(iso(job.world.clock())).replace("Z", ".0000000Z")
    return "".join(f"{stamp} {line}\n" for line in lines)


def _lines(job: Job, action: str, inputs: dict[str, str] | None) -> list[str]:
    repo, asked = job.trigger.repo, inputs or {}
    name, ref = (job.render(str(asked.get(key, ""))) for key in ("repository", "ref"))
    home = job.world.repo_names.get(name.lower()) if name else repo
    if home is None:
        return []
    if home is repo and not ref:
        ref, sha = job.trigger.ref, job.commit
    elif not (sha := home.resolve(ref := ref or home.default_branch) or ""):
        return []
    if home.tip(branch := ref.removeprefix(HEADS)) or ref.startswith(HEADS):
        target, said = (
            f"-B {branch} refs/remotes/origin/{branch}",
            f"Switched to a new branch '{branch}'",
        )
    else:
        target = ref.replace("refs/pull/", "refs/remotes/pull/")
        said = f"HEAD is now at {sha[:7]} {home.git.commit(sha).subject}"
    return [
        f"##[group]Run {action}",
        "##[endgroup]",
        "##[group]Checking out the ref",
        f"{GIT} checkout --progress --force {target}",
        said,
        "##[endgroup]",
        SHOW_COMMIT,
        sha,
    ]
