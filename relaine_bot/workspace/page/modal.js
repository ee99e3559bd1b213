// The app's modal, in a native dialog. The server decides which view is open.

import { drawBlocks } from "./blocks.js";
import { byId, redraw, setText, whileBusy } from "./dom.js";
import { readFields, showErrors } from "./fields.js";
import { act } from "./server.js";
import { _ } from "./words.js";

const dialog = byId("modal");
const body = byId("modal-blocks");
// By view id, so that going back from a pushed view finds the form as it was left.
const typed = new Map();
let shown = null;

export function showModal(world) {
  const view = world.modal;
  const previous = shown;
  shown = view && { id: view.id, user: world.me, errors: JSON.stringify(view.errors) };
  if (!view) {
    typed.clear();
    dialog.close();
    return;
  }
  if (previous) typed.set(previous.id, readFields(body));

  setText(byId("modal-title"), view.title.text);
  setText(byId("modal-close"), view.close?.text ?? (view.submit ? _("Cancel") : _("Close")));
  setText(byId("modal-submit"), view.submit?.text ?? "");
  const click = (button) => send({ do: "click", ...button });
  redraw(body, [view.id, view.hash], () => drawBlocks(world, view.blocks, click, typed.get(view.id)));
  showErrors(body, view.errors);

  if (!dialog.open) dialog.showModal();
  if (previous?.id !== view.id) {
    byId("modal-problem").textContent = "";
    // Never a button: a held Enter key must not approve what has not been read.
    const first = body.querySelector("[autofocus]") ?? body.querySelector("input, select, textarea") ?? body;
    first.focus();
    body.scrollTop = 0;
  } else if (previous.errors !== shown.errors) {
    const wrong = body.querySelector('[aria-invalid="true"]');
    wrong?.focus();
    // Focus alone can leave its error, which is below it, out of sight.
    wrong?.scrollIntoView({ block: "center" });
  }
}

async function send(action) {
  if (shown) byId("modal-problem").textContent = await act(shown.user, { ...action, view: shown.id });
}

byId("modal-form").addEventListener("submit", (event) => {
  event.preventDefault();
  const values = Object.fromEntries(readFields(body).map(({ blockId, value }) => [blockId, value]));
  whileBusy(byId("modal-submit"), () => send({ do: "submit", values }));
});
byId("modal-close").addEventListener("click", () => send({ do: "close" }));
dialog.addEventListener("cancel", (event) => {
  event.preventDefault();
  send({ do: "close" });
});
