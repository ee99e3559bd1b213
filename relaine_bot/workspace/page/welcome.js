// What an empty conversation says.

import { byId, el, redraw } from "./dom.js";
import { avatar } from "./pictures.js";
import { _, phrase } from "./words.js";

export function showWelcome(world, channel) {
  const welcome = byId("welcome");
  welcome.hidden = !channel || channel.messages.length > 0;
  if (welcome.hidden) return;
  redraw(welcome, [channel.id, channel.hasBot], () =>
    channel.hasBot ? firstSteps(world) : withoutApp(world, channel),
  );
}

function firstSteps(world) {
  const { name, command, user } = world.app;
  const typed = { command: el("code", {}, command) };
  const step = (title, ...words) => el("li", {}, el("strong", {}, title), words);
  return [
    avatar(world, user),
    el("h2", {}, _("Ask {name} to do something", { name })),
    el("p", {}, _("It proposes. A person decides.")),
    el(
      "ol",
      {},
      step(
        _("Ask"),
        world.examples.length
          ? phrase("Pick an example below, or type {command} and your request.", typed)
          : phrase("Type {command} and your request.", typed),
      ),
      step(_("Read the card"), _("It shows exactly what would happen, why, and who asked.")),
      step(_("Decide"), _("Approve or reject it. Switch person under “Act as” to decide as a colleague.")),
    ),
  ];
}

function withoutApp(world, channel) {
  const { name } = world.app;
  const advice = channel.partner
    ? _("Apps cannot join a direct message between people.")
    : phrase("Type {command} to add it.", { command: el("code", {}, `/invite @${name}`) });
  return [el("h2", {}, _("{name} is not in this conversation", { name })), el("p", {}, advice)];
}
