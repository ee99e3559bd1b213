// The list of conversations with their unread counts, and the choice of person.

import { byId, el, redraw } from "./dom.js";
import { avatar, channelPicture, glyph } from "./pictures.js";
import { _ } from "./words.js";

export const HOME = "home";

const readKey = (world, channel) => `read/${world.me}/${channel.id}`;

export function markRead(world, channel) {
  if (channel.messages.length) localStorage.setItem(readKey(world, channel), channel.messages.at(-1).ts);
}

function unreadCount(world, channel) {
  const readUpTo = localStorage.getItem(readKey(world, channel)) ?? "";
  return channel.messages.filter((message) => message.ts > readUpTo && message.user !== world.me).length;
}

export function showSidebar(world, current, { goTo, actAs }) {
  byId("team").textContent = world.team;
  const unread = Object.fromEntries(
    world.channels.map((channel) => [channel.id, unreadCount(world, channel)]),
  );

  function place(id, picture, name) {
    const attributes = {
      type: "button",
      class: unread[id] ? "place unread" : "place",
      "aria-current": id === current && "page",
      "data-key": id,
      onclick: () => goTo(id),
    };
    const count =
      unread[id] > 0 &&
      el("span", { class: "count" }, `${unread[id]}`, el("span", { class: "unseen" }, " ", _("unread")));
    return el("button", attributes, picture, name, count);
  }

  const conversations = (test) =>
    world.channels
      .filter(test)
      .map((channel) => place(channel.id, channelPicture(world, channel), channel.name));
  const section = (title, places) => places.length > 0 && [el("h2", {}, title), places];

  redraw(byId("places"), [world.me, current, unread], () => [
    section(
      _("Channels"),
      conversations((channel) => !channel.partner),
    ),
    section(
      _("Direct messages"),
      conversations((channel) => channel.partner && !channel.hasBot),
    ),
    section(_("App"), [
      ...conversations((channel) => channel.partner && channel.hasBot),
      world.app.hasHome && place(HOME, glyph("home"), _("Home")),
    ]),
  ]);

  redraw(byId("people"), world.users, () =>
    world.users.filter((user) => user.canSignIn).map((user) => person(world, user, actAs)),
  );
}

function person(world, user, actAs) {
  const radio = { type: "radio", name: "person", checked: user.id === world.me, "data-key": user.id };
  return el(
    "label",
    { class: "person" },
    el("input", { ...radio, onchange: () => actAs(user.id) }),
    avatar(world, user.id),
    el("span", { class: "who" }, user.name, el("small", {}, user.role)),
  );
}

/** On a narrow screen the sidebar is a drawer. */
export function setDrawer(open) {
  const wasOpen = document.body.classList.contains("menu-open");
  document.body.classList.toggle("menu-open", open);
  byId("menu").setAttribute("aria-expanded", open);
  if (open) byId("places").querySelector('[aria-current="page"]')?.focus();
  else if (wasOpen) byId("menu").focus();
}

byId("menu").addEventListener("click", () => setDrawer(!document.body.classList.contains("menu-open")));
byId("scrim").addEventListener("click", () => setDrawer(false));
byId("sidebar").addEventListener("keydown", (event) => {
  if (event.key === "Escape") setDrawer(false);
});
