// A channel's messages, with replies under their parent. Unchanged messages are never redrawn.

import { drawBlocks } from "./blocks.js";
import { arrange, byId, el, redraw } from "./dom.js";
import { mrkdwn } from "./mrkdwn.js";
import { avatar } from "./pictures.js";
import { formatDate } from "./references.js";
import { _ } from "./words.js";

const NEAR_BOTTOM_PIXELS = 80;
const DOUBLE_CLICK_MILLISECONDS = 600;
const scroller = byId("scroller");
let place = null;
let nodes = new Map();
let latestTs = "";
let following = true;
// The message that was just pressed, and the drawing that waits until a double click would be over.
let held = null;

export function showFeed(world, channel, handlers) {
  const moved = place !== `${world.me}/${channel.id}`;
  place = `${world.me}/${channel.id}`;
  if (moved) nodes = new Map();

  function article(message) {
    const attributes = {
      class: `message ${message.ephemeral ? "ephemeral" : ""}`,
      tabindex: -1,
      "data-ts": message.ts,
    };
    const node = remembered(message.ts, () => el("article", attributes));
    redraw(node, message.edits, () => drawMessage(world, channel, message, handlers));
    return node;
  }

  if (held && !moved) {
    held.draw = () => showFeed(world, channel, handlers);
    channel.messages.filter((message) => message.ts === held.ts).forEach(article);
    return;
  }
  held = null;
  const arrived = moved ? [] : channel.messages.filter((message) => message.ts > latestTs);
  latestTs = channel.messages.at(-1)?.ts ?? "";

  const byParent = new Map();
  for (const message of channel.messages)
    (byParent.get(message.thread) ?? fresh(byParent, message.ts)).push(message);
  arrange(
    byId("feed"),
    [...byParent.values()].flatMap(([parent, ...replies]) => {
      if (!replies.length) return [article(parent)];
      const thread = remembered(`replies/${parent.ts}`, () =>
        el("div", { class: "replies", role: "group", "aria-label": _("Thread") }),
      );
      arrange(thread, replies.map(article));
      return [article(parent), thread];
    }),
  );

  if (moved) following = true;
  if (following) scroller.scrollTop = scroller.scrollHeight;
  const newest = arrived.at(-1);
  if (!newest) return;
  // An answer meant for this person must not land out of sight.
  const isMine = (message) => message.user === world.me && (message.thread ?? message.ts) === newest.thread;
  if (newest.ephemeral || newest.user === world.me || channel.messages.some(isMine))
    nodes.get(newest.ts).scrollIntoView({ block: "nearest" });
  if (newest.user !== world.me) announce(world, newest);
}

export function hideFeed() {
  if (place) scroller.scrollTop = 0;
  place = null;
  following = false;
  held = null;
  arrange(byId("feed"), []);
}

/** Only the pressed message may change, and it may not shrink, so no other slides under the pointer. */
function holdStill(ts) {
  const node = nodes.get(ts);
  const mine = (held = { ts, draw: held?.draw });
  node.style.minHeight = `${node.offsetHeight}px`;
  setTimeout(() => {
    if (held === mine || held?.ts !== ts) node.style.minHeight = "";
    if (held !== mine) return;
    held = null;
    mine.draw?.();
  }, DOUBLE_CLICK_MILLISECONDS);
}

const fresh = (map, key) => map.set(key, []).get(key);

function remembered(key, make) {
  if (!nodes.has(key)) nodes.set(key, make());
  return nodes.get(key);
}

function announce(world, message) {
  const words = nodes.get(message.ts).querySelector(".blocks").innerText;
  byId("announcer").textContent = `${world.user(message.user).name}: ${words.slice(0, 200)}`;
}

function drawMessage(world, channel, message, { perform, reply }) {
  const target = { channel: channel.id, ts: message.ts };
  const header = el(
    "header",
    {},
    el("strong", {}, world.user(message.user).name),
    message.user === world.app.user && el("span", { class: "tag" }, _("APP")),
    el("time", {}, timeOf(world, Number(message.ts))),
    message.broadcast && el("span", { class: "private-note" }, _("Also sent to the conversation")),
    message.ephemeral && el("span", { class: "private-note" }, _("Only visible to you")),
  );
  function press(button) {
    holdStill(message.ts);
    return perform({ do: "click", ...target, ...button });
  }
  const content = message.blocks.length
    ? drawBlocks(world, message.blocks, press)
    : el("div", { class: "text" }, mrkdwn(world, message.text, true));
  const tool = (label, onclick) =>
    el("button", { type: "button", class: "quiet", "data-key": label, onclick }, label);
  const tools = el(
    "div",
    { class: "tools" },
    tool(_("Reply in thread"), () => reply(message.thread ?? message.ts, world.user(message.user).name)),
    Object.entries(world.app.shortcuts).map(([callback, name]) =>
      tool(name, () => perform({ do: "shortcut", ...target, callback })),
    ),
  );
  return [
    avatar(world, message.user),
    header,
    el("div", { class: message.blocks.length > 1 ? "blocks card" : "blocks" }, content),
    !message.ephemeral && tools,
  ];
}

function timeOf(world, seconds) {
  const today = formatDate(world, seconds, "{date_pretty}") === _("today");
  return formatDate(world, seconds, today ? "{time}" : "{date_short} {time}");
}

scroller.addEventListener("scroll", () => {
  following =
    place !== null && scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_BOTTOM_PIXELS;
});
new ResizeObserver(() => {
  if (following) scroller.scrollTop = scroller.scrollHeight;
}).observe(scroller);
