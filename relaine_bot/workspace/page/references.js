// Mentions, links and dates, which mrkdwn and rich text share.

import { el } from "./dom.js";
import { LOCALE, _ } from "./words.js";

const SAFE_PROTOCOLS = ["http:", "https:", "mailto:"];
const PERMALINK = /^https:\/\/[\w-]+\.slack\.com\/archives\/(\w+)\/p(\d+)(\d{6})\b/;
const DAY_SECONDS = 86400;
const DATE_STYLES = {
  date: { dateStyle: "long" },
  date_short: { dateStyle: "medium" },
  date_long: { dateStyle: "full" },
  time: { timeStyle: "short" },
  time_secs: { timeStyle: "medium" },
};
const UNITS = [
  ["day", DAY_SECONDS],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
];

export function isSafeUrl(url) {
  try {
    return SAFE_PROTOCOLS.includes(new URL(url).protocol);
  } catch {
    return false;
  }
}

export function link(url, label) {
  if (!isSafeUrl(url)) return label || url;
  // A permalink names Slack's own host, but the message is here.
  const [, channel, seconds, fraction] = url.match(PERMALINK) ?? [];
  if (channel) {
    const detail = { channel, ts: `${seconds}.${fraction}` };
    const onclick = (event) => {
      event.preventDefault();
      document.dispatchEvent(new CustomEvent("permalink", { detail }));
    };
    return el("a", { href: location.hash || "#", onclick }, label || url);
  }
  return el("a", { href: url, title: url, target: "_blank", rel: "noopener noreferrer" }, label || url);
}

const mention = (text) => el("span", { class: "mention" }, text);

export const userMention = (world, id) => mention(`@${world.user(id).name}`);
export const channelMention = (world, id) => mention(`#${world.channelNames[id] || _("private-channel")}`);
export const groupMention = (world, id) => mention(`@${world.groups.find((g) => g.id === id)?.handle ?? id}`);
export const broadcast = (range) => el("span", { class: "mention broadcast" }, `@${range}`);

/** Fill a template such as "{date_short} at {time}", in the time zone of the person reading. */
export function formatDate(world, seconds, template, fallback) {
  const timeZone = world.user(world.me).tz ?? "UTC";
  const show = (at, style, locale = LOCALE) => new Date(at * 1000).toLocaleString(locale, { ...style, timeZone });
  const isoDay = (at) => show(at, { dateStyle: "short" }, "sv-SE");
  const now = Date.now() / 1000;

  function part(whole, token) {
    if (token === "date_num") return isoDay(seconds);
    if (token === "ago") return relative(seconds - now);
    const near = [-1, 0, 1].findIndex((days) => isoDay(now + days * DAY_SECONDS) === isoDay(seconds));
    if (token.endsWith("_pretty") && near >= 0) return [_("yesterday"), _("today"), _("tomorrow")][near];
    const style = DATE_STYLES[token.replace(/_pretty$/, "")];
    if (!style) throw new RangeError(`unknown date token ${token}`);
    return show(seconds, style);
  }

  try {
    return template.replace(/\{(\w+)\}/g, part);
  } catch {
    return fallback ?? template;
  }
}

function relative(seconds) {
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? UNITS.at(-1);
  return new Intl.RelativeTimeFormat(LOCALE).format(Math.round(seconds / size), unit);
}
