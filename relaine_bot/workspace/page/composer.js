// The message box and its examples.

import { byId, el, redraw } from "./dom.js";
import { dismissSuggestions, suggest, suggestionsTake } from "./suggestions.js";
import { _ } from "./words.js";

const form = byId("composer");
const input = byId("text");
// What each person has left unsent in each conversation.
const drafts = new Map();
let current = null;
let thread = null;

export function showComposer(world, channel, perform) {
  form.hidden = !channel || channel.archived;
  const place = `${world.me}/${channel?.id}`;
  if (place !== current?.place) {
    if (current) drafts.set(current.place, { text: input.value, thread });
    const draft = drafts.get(place);
    write(draft?.text ?? "");
    setThread(draft?.thread ?? null);
    dismissSuggestions();
  }
  current = { world, channel, perform, place };
  if (!channel) return;
  input.placeholder = _("Message {name}", { name: `${channel.partner ? "" : "#"}${channel.name}` });
  redraw(byId("examples"), world.examples, () => [
    world.examples.length > 0 && _("Try"),
    world.examples.map(example),
  ]);
}

export function replyTo(ts, author) {
  setThread({ ts, author });
  input.focus();
}

function setThread(parent) {
  thread = parent;
  byId("replying").hidden = !parent;
  if (parent) byId("replying-to").textContent = _("Replying to {author} in a thread", parent);
}

function example(words) {
  function use() {
    setThread(null);
    write(`${current.world.app.command} ${words}`);
    input.focus();
  }
  return el("button", { type: "button", class: "example", onclick: use }, words);
}

function write(text) {
  input.value = text;
  fitHeight();
}

function fitHeight() {
  input.style.height = "auto";
  if (input.value) input.style.height = `${input.scrollHeight}px`;
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const text = input.value;
  if (!text.trim()) return;
  write("");
  const { channel, perform, place } = current;
  const draft = { text, thread };
  const problem = await perform({ do: "type", channel: channel.id, text, thread: thread?.ts });
  if (place !== current.place) drafts.set(place, problem ? draft : null);
  else if (!problem) setThread(null);
  else if (!input.value) write(text);
});

input.addEventListener("input", () => {
  fitHeight();
  suggest(current.world);
});
input.addEventListener("blur", dismissSuggestions);
input.addEventListener("keydown", (event) => {
  if (event.isComposing || event.shiftKey) return;
  if (suggestionsTake(event.key)) event.preventDefault();
  else if (event.key === "Escape") setThread(null);
  else if (event.key === "Enter") {
    event.preventDefault();
    form.requestSubmit();
  }
});
byId("stop-replying").addEventListener("click", () => {
  setThread(null);
  input.focus();
});
