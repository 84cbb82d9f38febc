"""A real repository for the mirror to follow, with commits written by `git fast-import`."""

import os
import subprocess

from bot.git.model import Identity

BOT = Identity("Trunkline", "bot@example.com")
AUTHOR = Identity("Author", "author@example.com", "1700000000 +0100")
ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_EDITOR": "true",
    **{f"GIT_{who}_{what}": "x" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
}


async def token():
    return "ghs_secret.to-ken"


def data(content):
    raw = os.fsencode(content)
    return b"data %d\n%s\n" % (len(raw), raw)


class Origin:
    def __init__(self, path, *options):
        self.path = path
        path.mkdir()
        self.git("init", "--quiet", "--template=", "--initial-branch=unborn", *options)

    def git(self, *arguments, feed=None):
        done = subprocess.run(
            ["git", *arguments],
            cwd=self.path,
            env=ENVIRONMENT,
            input=feed,
            capture_output=True,
            check=True,
        )
        return os.fsdecode(done.stdout).strip()

    def commit(self, branch, files, *parents, message="A change"):
        """`files` maps each path to its content, to (mode, content), or to None to delete it."""
        stream = [
            os.fsencode(f"commit refs/heads/{branch}\nmark :1\n"),
            f"author {AUTHOR.name} <{AUTHOR.email}> {AUTHOR.when}\n".encode(),
            f"committer Committer <committer@example.com> {AUTHOR.when}\n".encode(),
            data(message),
        ]
        stream += [f"{'merge' if i else 'from'} {sha}\n".encode() for i, sha in enumerate(parents)]
        for path, entry in files.items():
            name = b'"%s"' % b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
            mode, content = entry if isinstance(entry, tuple) else (100644, entry)
            if content is None:
                stream.append(b"D %s\n" % name)
            elif mode == 160000:
                stream.append(b"M 160000 %s %s\n" % (content.encode(), name))
            else:
                stream.append(b"M %d inline %s\n%s" % (mode, name, data(content)))
        feed = b"".join([*stream, b"\nget-mark :1\n"])
        return self.git("fast-import", "--quiet", "--force", feed=feed)

    def tip(self, branch):
        return self.git("for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}") or None

    def refuse_pushes(self, text):
        hook = self.path / ".git/hooks/pre-receive"
        hook.parent.mkdir()
        hook.write_text(f"#!/bin/sh\necho '{text}'\nexit 1\n")
        hook.chmod(0o755)
