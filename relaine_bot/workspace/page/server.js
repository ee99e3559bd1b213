// Talking to the workspace. Every URL is relative, so that a forwarded port works.

import { _ } from "./words.js";

const RETRY_MILLISECONDS = 1000;
const token = new URLSearchParams(location.search).get("token");

const address = (path, user) => new URL(`${path}?${new URLSearchParams({ token, user })}`, location.href);

/** Do something as a person. Resolves to what went wrong, or to "". */
export async function act(user, action) {
  try {
    const response = await fetch(address("act", user), {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(action),
      // Under "no-referrer", some browsers send "Origin: null", which the workspace refuses.
      referrerPolicy: "strict-origin",
    });
    const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
    return isJson ? (await response.json()).problem : await response.text();
  } catch {
    return _("The local workspace is not running.");
  }
}

let socket = null;

/** Follow the workspace as one person sees it, until the next call. `onWorld(null)` means that it is away. */
export function watch(user, onWorld) {
  socket?.close();
  const mine = new WebSocket(address("live", user).href.replace(/^http/, "ws"));
  socket = mine;
  mine.onmessage = (event) => {
    if (socket !== mine) return;
    const world = JSON.parse(event.data);
    world.user = (id) => world.users.find((person) => person.id === id) ?? { id, name: _("unknown person") };
    onWorld(world);
  };
  mine.onclose = () => {
    if (socket !== mine) return;
    onWorld(null);
    setTimeout(() => socket === mine && watch(user, onWorld), RETRY_MILLISECONDS);
  };
}
