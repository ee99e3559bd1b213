"""What an approver does through a form."""

from relaine_bot.workspace import BEN, CHLOE


async def fill_in(scene, proposal, label, values):
    await scene.click(proposal, label)
    form = await scene.ws.until(lambda: (view := scene.ws.modal(BEN)) and view.submit_label and view)
    if not isinstance(values, dict):
        [only] = (block["block_id"] for block in form.blocks if block["type"] == "input")
        values = {only: values}
    await scene.ws.submit(BEN, form, values)


async def edit_and_approve(scene, proposal, values):
    """The editor becomes a requester, so a second approver decides."""
    await fill_in(scene, proposal, "Edit", values)
    edited = await scene.agent.wait(proposal.id, timeout=0)
    await scene.click(edited, user=CHLOE)
    return edited
