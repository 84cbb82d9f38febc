"""The last step of making an App from a manifest."""

from bot.sandbox.api import Call, route
from bot.sandbox.errors import found
from bot.sandbox.model import Json


@route("POST /app-manifests/{code}/conversions", None, status=201)
def convert(call: Call) -> Json:
    expires_at, credentials = found(call.world.conversions.pop(call.args["code"], None))
    return found(credentials if call.world.clock() < expires_at else None)
