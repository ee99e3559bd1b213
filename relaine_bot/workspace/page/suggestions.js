// Completing @people, #channels and /commands at the caret.

import { byId, el } from "./dom.js";
import { _ } from "./words.js";

const MAX_SHOWN = 10;
const input = byId("text");
const list = byId("suggestions");
let offered = [];
let selected = 0;
let typedWord = "";

const folded = (word) => word.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

function candidates(world, atStart) {
  const { command, usage, name } = world.app;
  const commands = [
    [command, usage],
    [`/invite @${name}`, _("Add the app to this channel")],
  ];
  return [
    ...world.users.filter((user) => user.canSignIn).map((user) => [`@${user.handle}`, user.name]),
    [`@${name}`, _("App")],
    ...world.groups.map((group) => [`@${group.handle}`, _("{name} group", group)]),
    ...world.channels
      .filter((channel) => !channel.partner)
      .map((channel) => [`#${channel.name}`, channel.topic]),
    ...(atStart ? commands : []),
  ];
}

export function suggest(world) {
  const before = input.value.slice(0, input.selectionStart);
  typedWord = before.match(/(?<=^|\s)[@#/][\p{L}\p{M}\d_-]*$/u)?.[0] ?? "";
  const wanted = folded(typedWord);
  const matches = candidates(world, before.length === typedWord.length).filter(
    ([word]) => wanted && folded(word).startsWith(wanted),
  );
  // Once a word is complete, Enter should send rather than complete it again.
  const complete = matches.some(([word]) => folded(word) === wanted);
  offered = complete ? [] : matches.slice(0, MAX_SHOWN);
  selected = 0;
  draw();
}

export function dismissSuggestions() {
  offered = [];
  draw();
}

/** Returns whether the list used the key. */
export function suggestionsTake(key) {
  if (!offered.length) return false;
  if (key === "Enter" || key === "Tab") accept(selected);
  else if (key === "Escape") dismissSuggestions();
  else if (key === "ArrowDown" || key === "ArrowUp") {
    selected = (selected + (key === "ArrowDown" ? 1 : offered.length - 1)) % offered.length;
    draw();
  } else return false;
  return true;
}

function accept(index) {
  const caret = input.selectionStart;
  input.setRangeText(`${offered[index][0]} `, Math.max(0, caret - typedWord.length), caret, "end");
  dismissSuggestions();
}

function draw() {
  list.hidden = !offered.length;
  list.replaceChildren(
    ...offered.map(([word, about], index) => {
      const option = {
        id: `suggestion-${index}`,
        role: "option",
        "aria-selected": String(index === selected),
      };
      return el(
        "li",
        { ...option, onclick: () => accept(index) },
        el("strong", {}, word),
        el("span", {}, about),
      );
    }),
  );
  if (offered.length) input.setAttribute("aria-activedescendant", `suggestion-${selected}`);
  else input.removeAttribute("aria-activedescendant");
}

// Keeps the focus, and so the caret, in the text box.
list.addEventListener("mousedown", (event) => event.preventDefault());
