"""A loopback endpoint that takes only what the Standard Webhooks library verifies."""

from base64 import b64encode

from aiohttp import web
from standardwebhooks import Webhook, WebhookVerificationError

from tests.support.agents import Provider

SECRET = f"whsec_{b64encode(b'a secret of thirty-two bytes, ok').decode()}"


def declared(url, secret=SECRET, events=None):
    return f'\n[[webhooks]]\nurl = "{url}"\nsecret = "{secret}"\n' + (
        f"events = {events}\n" if events else ""
    )


class Receiver(Provider):
    """`fault` may answer a verified event in its place. `taken` is by id, in order of arrival."""

    def __init__(self):
        self.secret, self.fault = SECRET, None
        self.tried, self.taken = [], {}

    async def answer(self, request):
        body = await request.read()
        self.tried.append(request)
        try:
            event = Webhook(self.secret).verify(body, dict(request.headers))
        except WebhookVerificationError:
            return web.Response(status=401)
        if self.fault and (response := await self.fault(request, event)) is not None:
            return response
        self.taken[request.headers["webhook-id"]] = event
        return web.Response(status=204)

    def of(self, kind):
        return [event["data"] for event in self.taken.values() if event["type"] == kind]

    def statuses(self, proposal_id):
        told = (event["data"] for event in self.taken.values() if event["type"].startswith("proposal."))
        return [data["status"] for data in told if data["id"] == proposal_id]
