// Drawing Block Kit. The server has already refused anything that is not handled here.

import { el, whileBusy } from "./dom.js";
import { field } from "./fields.js";
import { textObject } from "./mrkdwn.js";
import { isSafeUrl } from "./references.js";
import { richText } from "./rich-text.js";

/** `onClick` receives {label, nth, value}, which is how the server finds a button. */
export function drawBlocks(world, blocks, onClick, typed) {
  const text = (object) => textObject(world, object);
  const labels = [];

  function button(element) {
    const label = element.text.text;
    const nth = labels.filter((earlier) => earlier === label).length;
    labels.push(label);
    const node = el(
      "button",
      {
        type: "button",
        class: `button ${element.style ?? ""}`,
        "aria-label": element.accessibility_label,
        "data-key": `${element.action_id}/${element.value}`,
        onclick: () => whileBusy(node, press),
      },
      label,
    );
    async function press() {
      if (element.confirm && !(await confirmed(world, element.confirm))) return;
      if (element.url && isSafeUrl(element.url)) window.open(element.url, "_blank", "noopener,noreferrer");
      await onClick({ label, nth, value: element.value });
    }
    return node;
  }

  const drawers = {
    header: (block) => el("h3", {}, block.text.text),
    divider: () => el("hr"),
    context: (block) => el("div", { class: "context" }, block.elements.map(text)),
    actions: (block) => el("div", { class: "actions" }, block.elements.map(button)),
    rich_text: (block) => richText(world, block),
    input: (block) => field(world, block, typed),
    section: (block) =>
      el(
        "div",
        { class: "section" },
        el(
          "div",
          {},
          block.text && text(block.text),
          block.fields && el("div", { class: "fields" }, block.fields.map(text)),
        ),
        block.accessory && button(block.accessory),
      ),
  };
  return blocks.map((block) => drawers[block.type](block));
}

function confirmed(world, question) {
  const footer = el(
    "footer",
    {},
    el("button", { class: "button", value: "deny" }, question.deny.text),
    el("button", { class: `button ${question.style ?? "primary"}`, value: "confirm" }, question.confirm.text),
  );
  const body = el("div", { class: "blocks" }, textObject(world, question.text));
  const dialog = el(
    "dialog",
    { class: "confirm", role: "alertdialog", "aria-label": question.title.text },
    el("form", { method: "dialog" }, el("h2", {}, question.title.text), body, footer),
  );
  document.body.appendChild(dialog).showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "confirm");
    });
  });
}
