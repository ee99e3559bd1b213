// Avatars and the few line icons.

import { el } from "./dom.js";

const TINTS = 6;
const GLYPHS = {
  public: "M7.5 3 6 15M12 3l-1.5 12M3.5 6.8h11.5M3 11.2h11.5",
  private: "M4.5 8h9v7h-9zM6.3 8V5.7a2.7 2.7 0 0 1 5.4 0V8",
  home: "M3.5 8.2 9 3.3l5.5 4.9V15h-3.7v-4H7.2v4H3.5z",
};

export function avatar(world, userId) {
  if (userId === world.app.user) return el("img", { class: "avatar", src: "page/icon.svg", alt: "" });
  const index = Math.max(
    0,
    world.users.findIndex((user) => user.id === userId),
  );
  const initial = world.user(userId).name[0];
  return el("span", { class: `avatar tint-${index % TINTS}`, "aria-hidden": "true" }, initial);
}

export function glyph(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("class", "glyph");
  svg.setAttribute("viewBox", "0 0 18 18");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", GLYPHS[name]);
  return svg;
}

export function channelPicture(world, channel) {
  return channel.partner ? avatar(world, channel.partner) : glyph(channel.private ? "private" : "public");
}
