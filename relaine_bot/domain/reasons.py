"""The fixed words that links give as reasons, each as a sentence for people and agents."""

from relaine_bot.domain.proposal import Proposal
from relaine_bot.domain.states import Status

_SENTENCES = {
    "not_decided_in_time": "Nobody decided in time.",
    "not_run_in_time": "It was not run in time.",
    "target_changed": "The task changed while this was waiting.",
    "preview_moved": "What its preview showed changed while this was waiting.",
    "preview_failed": "Its preview could not be read again, so nothing was sent.",
    "target_in_doubt": "Another call with the same target is in doubt, so nothing was sent.",
    "subject_bought": "Its subject was bought while this was waiting.",
    "action_changed": "The action's definition changed while this was waiting.",
    "rules_changed": "The rules changed while this was waiting, and no longer let it run.",
    "grant_ended": "The grant that covered it ended before it was run.",
    "passkey_removed": "A passkey that approved it was removed before it was run.",
    "key_revoked": "A key that signed its parcel was revoked before it was run.",
    "price_unknown": "It was edited, and only the agent could say what it now costs.",
    "hidden_value_lost": "Its hidden value is gone or was altered, so it was not run. Ask for it afresh.",
    "over_budget": "It would have gone over the budget.",
    "other_currency": "Its cost is in another currency than its budget.",
    "rule": "A rule forbids it.",
    "no_rule": "No rule lets anyone approve this action.",
    "needs_person": "It needs a person's approval, and no rule names anyone to give it.",
    "custody": (
        "Its parameters did not come through the agents and reviews that its rule names, in that order."
    ),
    "condition_failed": "A rule's condition could not be worked out for these parameters.",
    "not_sent": "The provider could not be reached, so nothing was sent.",
    "retried": "Nothing had been sent, so the call is being tried again.",
    "provider_refused": "The provider refused the call.",
    "provider_error": "The provider answered with an error after the call was sent.",
    "redirected": "The provider answered with a redirect, which Relaine does not follow.",
    "timeout": "The call was sent, and no answer came in time.",
    "connection_lost": "The call was sent, and the line dropped before the answer.",
    "interrupted": "Relaine was stopped while the call was under way.",
    "resent": "The same call is being sent again, under the same key.",
    "resend_failed": "The call was sent, and sending it again did not show what had happened.",
    "database_refused": "The database refused it, and it was rolled back.",
    "no_rows": "A statement matched no row, so it was rolled back.",
    "too_many_rows": "A statement matched more rows than the action allows, so it was rolled back.",
    "too_slow": "It took longer than the action allows, so it was rolled back.",
    "no_receipt": "Relaine was restored from a backup, and the receipts show that this never ran.",
    "receipt_unread": "It was interrupted, and its receipt cannot be read yet. Relaine keeps trying.",
    "command_failed": "The command ended with an error status.",
    "out_of_time": "It ran out of time, and was stopped.",
    "killed": "Its process was ended by a signal, or gave no answer.",
    "class_failed": "The action said that it failed, and that nothing happened.",
    "raised": "The action's code raised an exception.",
    "agent_failed": "The agent reported that it failed.",
    "agent_unsure": "The agent could not tell whether it happened.",
    "not_reported": "The agent claimed it and did not report back in time.",
    "did_not_happen": "A person recorded that it did not happen.",
    "late_success": "A result came afterwards, and says that it did happen.",
    "late_failure": "A result came afterwards, and says that it failed.",
    "restored": "Relaine was restored from a backup, so this may already have run.",
    "head_lost": "The end of Relaine's log could not be vouched for, so this may already have run.",
    "no_channel": "Nobody could be shown the card. Set approvals_channel in relaine.toml.",
    "not_in_channel": "Relaine is not in the channel where the card should go.",
    "channel_not_found": "Relaine cannot find the channel where the card should go.",
}
ERASED = "Its words have been erased."
_OF_A_QUESTION = {
    "decline": "A person declined to answer.",
    "not_decided_in_time": "Nobody answered in time.",
    **dict.fromkeys(("restored", "head_lost"), "Part of Relaine's record was lost, and any answer with it."),
    **dict.fromkeys(("no_rule", "needs_person"), "No rule for relaine.ask names anyone who may answer."),
}


def sentence(reason: str | None) -> str:
    return _SENTENCES.get(reason or "", "")


def why(proposal: Proposal) -> str | None:
    """May be a person's own words."""
    if proposal.is_erased:
        return f"{sentence(proposal.reason)} {ERASED}".lstrip()
    if proposal.is_question and proposal.status is not Status.SUCCEEDED:
        reason = proposal.reason or proposal.latest_move.statement.get("decision", "")
        return _OF_A_QUESTION.get(reason) or sentence(reason) or None
    if proposal.status is Status.REJECTED:
        return proposal.remarks[-1].text if proposal.remarks else None
    if proposal.explanation:
        return proposal.explanation.message
    is_good_news = proposal.status in (Status.APPROVED, Status.SUCCEEDED)
    return None if is_good_news else sentence(proposal.reason) or None
