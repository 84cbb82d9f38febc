"""The message that the merge button offers, under the repository's settings.

The title and body follow GitHub's documentation. The closing list of sign-offs and co-authors
follows commits that GitHub has made.
"""

import re

from bot.sandbox.model import Pull

CREDIT = re.compile(r"^(signed-off-by|co-authored-by): *(.*<(.+)>)\s*$", re.IGNORECASE | re.M)


def default_message(pull: Pull, method: str) -> tuple[str, str]:
    """The title and the body."""
    return _merge(pull) if method == "merge" else _squash(pull)


def _merge(pull: Pull) -> tuple[str, str]:
    repo, source = pull.repo, f"{pull.head_repo.owner.login}/{pull.branch}"
    titles = {
        "MERGE_MESSAGE": f"Merge pull request #{pull.number} from {source}",
        "PR_TITLE": f"{pull.title} (#{pull.number})",
    }
    bodies = {"PR_TITLE": pull.title, "PR_BODY": pull.body or "", "BLANK": ""}
    return titles[repo.merge_commit_title], bodies[repo.merge_commit_message]


def _squash(pull: Pull) -> tuple[str, str]:
    repo, commits = pull.repo, [each for each in pull.commits if len(each.parents) < 2]
    title, listed = pull.title, "\n\n".join(f"* {commit.message}" for commit in commits)
    if len(commits) == 1:
        listed = commits[0].message.partition("\n")[2].strip()
        if repo.squash_merge_commit_title == "COMMIT_OR_PR_TITLE":
            title = commits[0].subject
    bodies = {"COMMIT_MESSAGES": listed, "PR_BODY": pull.body or "", "BLANK": ""}
    body = bodies[repo.squash_merge_commit_message]
    credits = [line for line in _credits(pull) if len(commits) > 1 or line not in body]
    rule = "---------" if body and credits and len(commits) > 1 else ""
    return f"{title} (#{pull.number})", "\n\n".join(filter(None, [body, rule, "\n".join(credits)]))


def _credits(pull: Pull) -> list[str]:
    """The pull request's author is the commit's, and all others are co-authors."""
    signers, writers = [], {}
    for commit in pull.commits:
        writers[commit.author.email] = f"{commit.author.name} <{commit.author.email}>"
        for key, person, email in CREDIT.findall(commit.message):
            if key.lower() == "signed-off-by":
                signers.append(f"Signed-off-by: {person}")
            else:
                writers.setdefault(email, person)
    others = (person for email, person in writers.items() if not pull.user.has_address(email))
    return [*dict.fromkeys(signers), *(f"Co-authored-by: {person}" for person in others)]
