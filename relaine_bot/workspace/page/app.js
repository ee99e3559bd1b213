// The page's two choices, who is acting and where, and the redraw that follows every change.
// Both choices live in the URL's fragment, so a reload keeps them and two tabs can be two people.

import { drawBlocks } from "./blocks.js";
import { replyTo, showComposer } from "./composer.js";
import { byId, el, redraw, setText } from "./dom.js";
import { hideFeed, showFeed } from "./feed.js";
import { showModal } from "./modal.js";
import { avatar, channelPicture } from "./pictures.js";
import { act, watch } from "./server.js";
import { HOME, markRead, setDrawer, showSidebar } from "./sidebar.js";
import { showWelcome } from "./welcome.js";
import { _ } from "./words.js";

const FIRST_CHANNEL = "C0APPROVE";
const remembered = new URLSearchParams(location.hash.slice(1));
let user = remembered.get("as") ?? "";
let place = remembered.get("in");
let world = null;
let homeOpenedFor = null;

async function perform(action) {
  byId("problem").textContent = "";
  const problem = await act(user, action);
  byId("problem").textContent = problem;
  return problem;
}

function actAs(id) {
  user = id;
  byId("problem").textContent = "";
  setDrawer(false);
  watch(user, receive);
}

function goTo(id) {
  place = id;
  homeOpenedFor = null;
  byId("problem").textContent = "";
  setDrawer(false);
  draw();
}

function receive(latest) {
  // A workspace that comes back has lost what was published, and has to ask for it again.
  if (!latest?.app.connected) homeOpenedFor = null;
  if (!latest) {
    const away = _("The local workspace is not answering. This page reconnects when it is back.");
    setText(byId("trouble"), away);
    return;
  }
  const isFirst = !world;
  world = latest;
  user = world.me;
  setText(byId("trouble"), world.app.connected ? "" : _("Waiting for {name} to connect…", world.app));
  draw();
  if (isFirst && !world.modal) document.querySelector("textarea")?.focus();
}

/** The chosen channel, or a fallback if this person is not in it. Null stands for the Home tab. */
function currentChannel() {
  if (place === HOME && world.app.hasHome) return null;
  const { channels } = world;
  return (
    channels.find((c) => c.id === place) ?? channels.find((c) => c.id === FIRST_CHANNEL) ?? channels[0]
  );
}

function draw() {
  const channel = currentChannel();
  place = channel?.id ?? HOME;
  const fragment = `#${new URLSearchParams({ as: user, in: place })}`;
  if (location.hash !== fragment) history.replaceState(null, "", fragment);
  if (channel) markRead(world, channel);

  showSidebar(world, place, { goTo, actAs });
  showBar(channel);
  showWelcome(world, channel);
  showComposer(world, channel, perform);
  byId("home").hidden = Boolean(channel);
  if (channel) showFeed(world, channel, { perform, reply: replyTo });
  else showHome();
  showModal(world);
}

function showBar(channel) {
  const title = channel?.name ?? _("{name} Home", world.app);
  document.title = `${title} · ${_("Local workspace")}`;
  redraw(byId("title"), [user, place], () => [
    channel ? channelPicture(world, channel) : avatar(world, world.app.user),
    el("span", {}, title),
  ]);
  byId("topic").textContent = channel?.archived ? _("Archived") : (channel?.topic ?? "");
  redraw(byId("me"), world.me, () => [
    avatar(world, world.me),
    el(
      "span",
      {},
      el("span", { class: "lead" }, _("You are"), " "),
      el("strong", {}, world.user(world.me).name),
    ),
  ]);
  // Backticks mark a command to copy; nothing else in a notice is markup.
  redraw(byId("notice"), world.notice, () =>
    world.notice.split("`").map((text, i) => (i % 2 ? el("code", {}, text) : text)),
  );
  byId("notice").hidden = !world.notice;
}

function showHome() {
  hideFeed();
  if (homeOpenedFor !== user && world.app.connected) {
    homeOpenedFor = user;
    perform({ do: "home" });
  }
  const { home } = world;
  redraw(byId("home"), [user, home?.hash], () =>
    home
      ? drawBlocks(world, home.blocks, (button) => perform({ do: "click", view: home.id, ...button }))
      : el("p", { class: "context" }, _("{name} has not put anything here yet.", world.app)),
  );
}

document.addEventListener("permalink", ({ detail }) => {
  goTo(detail.channel);
  document.querySelector(`[data-ts="${detail.ts}"]`)?.focus();
});
byId("skip").addEventListener("click", () => byId("scroller").focus());
watch(user, receive);
