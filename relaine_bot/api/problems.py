"""Every error as an RFC 9457 problem."""

from collections.abc import Mapping
from functools import cache
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from relaine_bot.client.wire import Problem
from relaine_bot.domain import Refusal, Refused, Status, UnknownProposal, shorten, visible, why
from relaine_bot.domain.people import DirectoryUnavailable
from relaine_bot.errors import InvalidInput
from relaine_bot.evidence import BrokenLink, CustodyFault
from relaine_bot.logs import log
from relaine_bot.store.connection import StoreError

MEDIA_TYPE = "application/problem+json"

_DETAIL_MAX_LENGTH = 1000
# Any other refusal is a conflict with the state of the proposal.
_STATUSES = {
    Refusal.UNREADABLE: 400,
    Refusal.ACTION_FORBIDDEN: 403,
    Refusal.NOT_THE_REQUESTER: 403,
    Refusal.TOO_LONG: 413,
    Refusal.INVALID: 422,
    Refusal.KEY_REUSED: 422,
    Refusal.BROKEN_PARCEL: 422,
}
_DETAILS = {
    Refusal.NOT_APPROVED: "Only an approved proposal can be claimed, and only once.",
    Refusal.WRONG_FINGERPRINT: "That is not the fingerprint that was approved.",
    Refusal.OTHER_CALL: "The approval is for another action or other parameters.",
    Refusal.ERASED: "That proposal has ended, and was erased with its result. Nothing was run again.",
    Refusal.NOT_CLAIMABLE: "Relaine runs this action itself. Wait for its result.",
    Refusal.NOT_CLAIMED: "A result can be reported only for a claim of yours that is still open.",
    Refusal.NOT_RUN: "Findings can be recorded only for a call that has been made.",
    Refusal.NOT_PENDING: "Only a proposal that is open and not yet claimed can be withdrawn.",
    Refusal.NOT_THE_REQUESTER: "A person asked for this, so only they can withdraw it.",
    Refusal.ACTION_FORBIDDEN: "This token may not run that action.",
}
_MEANINGS = {
    400: "The body is not JSON",
    401: "The token is missing, unknown or revoked",
    403: "The token may not do that",
    404: "There is no such proposal that this token can see",
    409: "The proposal's state does not allow that",
    413: "The body is too large",
    422: "A value is not valid, or the Idempotency-Key was used with other content",
    429: "Too many requests; see Retry-After",
    503: "Relaine cannot work just now",
}


_problem_schema = cache(Problem.model_json_schema)


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    content = {MEDIA_TYPE: {"schema": _problem_schema()}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}


def problem(
    status: int, code: str, detail: str, *, headers: Mapping[str, str] | None = None, **about: str | None
) -> Response:
    body = Problem(
        type=f"urn:relaine:problem:{code}",
        title=code.replace("_", " ").capitalize(),
        status=status,
        # It may quote what was sent, and may end up on a terminal.
        detail=visible(shorten(detail, _DETAIL_MAX_LENGTH)),
        code=code,
        **about,
    )
    return Response(body.model_dump_json(exclude_none=True), status, headers, MEDIA_TYPE)


def problem_for(error: Exception) -> Response:
    match error:
        case Refused():
            return _refusal(error)
        case UnknownProposal():
            return problem(404, Refusal.UNKNOWN_PROPOSAL, str(error))
        case InvalidInput():
            return problem(422, Refusal.INVALID, str(error))
        case BrokenLink():
            about = {"proposal_id": error.proposal_id, "proposal_status": Status.QUARANTINED}
            return problem(409, Refusal.QUARANTINED, str(error), headers=None, **about)
        case CustodyFault():
            return problem(503, Refusal.HALTED, "Relaine has found a custody fault, and takes no request.")
        case StoreError():
            log.warning("request_failed", cause=str(error))
            detail = "The database failed, and this may or may not have been stored. Send it again."
            return problem(503, Refusal.DATABASE_ERROR, detail, headers={"Retry-After": "1"})
        case DirectoryUnavailable():
            detail = "Slack did not answer in time, so nothing was stored. Send it again."
            return problem(503, "slack_unavailable", detail, headers={"Retry-After": "1"})
        case HTTPException():
            code = HTTPStatus(error.status_code).name.lower()
            return problem(error.status_code, code, error.detail, headers=error.headers)
        case RequestValidationError():
            return problem_for(invalid(error))
    log.error("request_failed", exc_info=error)
    return problem(500, "internal_error", "Relaine hit an error of its own. Its log has the details.")


def invalid(error: RequestValidationError) -> InvalidInput:
    def sentence(item: Mapping[str, Any]) -> str:
        # The first part says only whether it was in the body, the query or a header.
        where = ".".join(str(part) for part in item["loc"][1:] if part not in ("a call", "words"))
        return f"{where or 'The body'}: {item['msg'].removeprefix('Value error, ')}."

    return InvalidInput(" ".join(map(sentence, error.errors()[:10])))


def _refusal(refused: Refused) -> Response:
    status, about = _STATUSES.get(refused.reason, 409), refused.proposal
    detail = refused.detail or _DETAILS.get(refused.reason) or str(refused)
    if about is None:
        return problem(status, refused.reason, detail)
    if status == 409:
        detail = f"{detail} The status of {about.id} is {about.status}. {why(about) or ''}".rstrip()
    return problem(status, refused.reason, detail, proposal_id=about.id, proposal_status=about.status)
