"""A local GitHub for the demo and the tests. It shares no code with the bot."""

from bot.sandbox.ci.jobs import Job
from bot.sandbox.errors import ApiError
from bot.sandbox.faults import WRITE
from bot.sandbox.people import People, PullRequest
from bot.sandbox.site import Sandbox, free_port

__all__ = ["WRITE", "ApiError", "Job", "People", "PullRequest", "Sandbox", "free_port"]
