// What an empty conversation says.

import { byId, el, redraw } from "./dom.js";
import { avatar } from "./pictures.js";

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
  const step = (title, ...words) => el("li", {}, el("strong", {}, title), words);
  return [
    avatar(world, user),
    el("h2", {}, `Ask ${name} to do something`),
    el("p", {}, "It proposes. A person decides."),
    el(
      "ol",
      {},
      step(
        "Ask",
        world.examples.length ? "Pick an example below, or type " : "Type ",
        el("code", {}, command),
        " and your request.",
      ),
      step("Read the card", "It shows exactly what would happen, why, and who asked."),
      step("Decide", "Approve or reject it. Switch person under “Act as” to decide as a colleague."),
    ),
  ];
}

function withoutApp(world, channel) {
  const { name } = world.app;
  const advice = channel.partner
    ? ["Apps cannot join a direct message between people."]
    : ["Type ", el("code", {}, `/invite @${name}`), " to add it."];
  return [el("h2", {}, `${name} is not in this conversation`), el("p", {}, advice)];
}
