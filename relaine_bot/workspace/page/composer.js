// The message box and its examples.

import { byId, el, redraw } from "./dom.js";
import { dismissSuggestions, suggest, suggestionsTake } from "./suggestions.js";

const form = byId("composer");
const input = byId("text");
let current = null;
let thread = null;

export function showComposer(world, channel, perform) {
  form.hidden = !channel || channel.archived;
  if (current?.channel?.id !== channel?.id) setThread(null);
  current = { world, channel, perform };
  if (!channel) return;
  input.placeholder = `Message ${channel.partner ? "" : "#"}${channel.name}`;
  redraw(byId("examples"), world.examples, () => [
    world.examples.length > 0 && "Try",
    world.examples.map(example),
  ]);
}

export function replyTo(ts, author) {
  setThread(ts);
  byId("replying-to").textContent = `Replying to ${author} in a thread`;
  input.focus();
}

function setThread(ts) {
  thread = ts;
  byId("replying").hidden = !ts;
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
  const problem = await current.perform({ do: "type", channel: current.channel.id, text, thread });
  if (!problem) setThread(null);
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
