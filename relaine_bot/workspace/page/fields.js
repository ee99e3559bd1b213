// Input blocks: drawing them, reading them, and showing their errors.

import { el } from "./dom.js";
import { textObject } from "./mrkdwn.js";
import { _ } from "./words.js";

let fieldCount = 0;

const menu = (element, choices) =>
  el(
    "select",
    {},
    el("option", { value: "" }, element.placeholder?.text ?? _("Choose…")),
    choices.map(([value, label]) => el("option", { value }, label)),
  );

const CONTROLS = {
  plain_text_input: (world, element) =>
    element.multiline ? el("textarea", { rows: 4 }) : el("input", { type: "text" }),
  number_input: (world, element) =>
    el("input", { inputmode: element.is_decimal_allowed ? "decimal" : "numeric" }),
  datepicker: () => el("input", { type: "date" }),
  datetimepicker: () => el("input", { type: "datetime-local" }),
  // As text, so that the workspace's own check is the only one.
  email_text_input: () => el("input", { inputmode: "email" }),
  url_text_input: () => el("input", { inputmode: "url" }),
  static_select: (world, element) =>
    menu(
      element,
      element.options.map((o) => [o.value, o.text.text]),
    ),
  users_select: (world, element) =>
    menu(
      element,
      world.users
        .filter((user) => user.canSignIn || user.id === element.initial_user)
        .map((user) => [user.id, user.name]),
    ),
};

/** Slack counts a moment in seconds since 1970, and shows it in the reader's own time zone. */
function localTime(seconds) {
  if (!Number(seconds)) return "";
  const offset = new Date(seconds * 1000).getTimezoneOffset() * 60;
  return new Date((seconds - offset) * 1000).toISOString().slice(0, 16);
}

function initialValue(element) {
  const options = element.initial_options?.map((option) => option.value) ?? element.initial_option?.value;
  const moment = element.initial_date ?? element.initial_date_time;
  return options ?? element.initial_value ?? moment ?? element.initial_user ?? "";
}

/** `typed` is what `readFields` found before a redraw. As in Slack, it wins while both ids are unchanged. */
export function field(world, block, typed = []) {
  const { element, block_id: blockId } = block;
  const earlier = typed.find((entry) => entry.blockId === blockId && entry.actionId === element.action_id);
  const value = earlier?.value ?? initialValue(element);
  const id = `field-${++fieldCount}`;
  const about = {
    class: "field",
    "data-block": blockId,
    "data-action": element.action_id,
    "data-type": element.type,
  };
  const label = [block.label.text, block.optional && el("span", { class: "optional" }, " ", _("(optional)"))];
  const help = el(
    "div",
    { id: `${id}-help` },
    block.hint && el("small", {}, block.hint.text),
    el("p", { class: "error" }),
  );

  if (!(element.type in CONTROLS)) {
    const choices = element.options.map((option) => choice(world, block, option, id, [value].flat()));
    return el("fieldset", { ...about, "aria-describedby": help.id }, el("legend", {}, label), choices, help);
  }
  const control = CONTROLS[element.type](world, element);
  Object.assign(control, { id, required: !block.optional, autofocus: Boolean(element.focus_on_load) });
  control.value = element.type === "datetimepicker" ? localTime(value) : value;
  control.placeholder = element.placeholder?.text ?? "";
  control.dataset.key = blockId;
  control.setAttribute("aria-describedby", help.id);
  return el("div", about, el("label", { for: id }, label), control, help);
}

function choice(world, block, option, name, chosen) {
  const input = el("input", {
    type: block.element.type === "radio_buttons" ? "radio" : "checkbox",
    name,
    value: option.value,
    checked: chosen.includes(option.value),
    "data-key": `${block.block_id}/${option.value}`,
  });
  const description = option.description && el("small", {}, textObject(world, option.description));
  return el("label", { class: "choice" }, input, el("div", {}, textObject(world, option.text), description));
}

const controlOf = (node) => node.querySelector("input, select, textarea");

// A browser gives half a date, or 31 February, as no date at all. It must be refused, not dropped.
function typedIn(control) {
  if (control.validity.badInput) return "not a date";
  const isMoment = control.type === "datetime-local" && control.value;
  return isMoment ? String(new Date(control.value).getTime() / 1000) : control.value;
}

export function readFields(container) {
  return [...container.querySelectorAll(".field")].map((node) => {
    const { block: blockId, action: actionId, type } = node.dataset;
    const ticked = [...node.querySelectorAll("input:checked")].map((input) => input.value);
    const chosen = { checkboxes: ticked, multi_static_select: ticked, radio_buttons: ticked[0] ?? "" };
    const value = chosen[type] ?? typedIn(controlOf(node));
    return { blockId, actionId, value };
  });
}

export function showErrors(container, errors) {
  const messages = new Map(Object.entries(errors));
  for (const node of container.querySelectorAll(".field")) {
    node.querySelector(".error").textContent = messages.get(node.dataset.block) ?? "";
    controlOf(node).setAttribute("aria-invalid", messages.has(node.dataset.block));
  }
}
