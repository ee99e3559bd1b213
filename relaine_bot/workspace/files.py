"""Files that the app uploads, in Slack's three requests. They last until the workspace stops."""

import secrets
from dataclasses import dataclass

from aiohttp import web

from .wire import Refusal

MAX_FILE_BYTES = 20_000_000


@dataclass
class File:
    id: str
    name: str
    length: int
    # Unguessable, since whoever has the address can read the file.
    key: str
    content: bytes | None = None
    channel: str | None = None


class Files(dict[str, File]):
    def reserve(self, name: object, length: object) -> File:
        if not (isinstance(name, str) and name and str(length).isdecimal()):
            raise Refusal("invalid_arguments")
        if int(str(length)) > MAX_FILE_BYTES:
            raise Refusal("file_upload_size_restricted")
        file = File(f"F{secrets.token_hex(5).upper()}", name, int(str(length)), secrets.token_urlsafe(24))
        self[file.id] = file
        return file

    async def receive(self, request: web.Request) -> web.Response:
        file = self._named_by(request)
        content = await request.clone(client_max_size=MAX_FILE_BYTES + 1).read()
        if file.content is not None or len(content) != file.length:
            raise web.HTTPBadRequest
        file.content = content
        return web.Response(text=f"OK - {file.length}")

    async def download(self, request: web.Request) -> web.Response:
        headers = {"Content-Disposition": "attachment", "X-Content-Type-Options": "nosniff"}
        return web.Response(body=self._named_by(request).content, headers=headers)

    def _named_by(self, request: web.Request) -> File:
        file = next((file for file in self.values() if file.key == request.match_info["key"]), None)
        if file is None:
            raise web.HTTPNotFound
        return file
