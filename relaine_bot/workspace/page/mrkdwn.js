// Slack's mrkdwn. Without `verbatim`, bare URLs and @names come alive, as they do in Slack.

import { el } from "./dom.js";
import { broadcast, channelMention, formatDate, groupMention, link, userMention } from "./references.js";

const BROADCASTS = ["here", "channel", "everyone"];
const TAGS = { "*": "strong", _: "em", "~": "s" };
const QUOTE = /^(?:>|&gt;) ?/;
const BRACKETED = /<([^<>\n]+)>/;
const INLINE = new RegExp(
  [
    "<(?<bracketed>[^<>\\n]+)>",
    "`(?<code>[^`\\n]+)`",
    "(?<![\\p{L}\\p{N}])(?<mark>[*_~])(?!\\s)(?<marked>(?:<[^<>\\n]*>|[^<\\n])+?)\\k<mark>(?![\\p{L}\\p{N}])",
  ].join("|"),
  "gu",
);
const BARE = /(https?:\/\/[^\s<>]*[^\s<>.,;:!?)]|(?<!\w)[@#][\w-]+)/;

const decode = (text) => text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");

/** Split on a pattern with one group, and map the text between matches and the matches differently. */
const alternate = (text, pattern, between, matched) =>
  text.split(pattern).map((piece, index) => (index % 2 ? matched(piece) : between(piece)));

export function mrkdwn(world, text, verbatim) {
  return alternate(
    text,
    /\n?```\n?([^]+?)\n?```\n?/,
    (prose) => paragraphs(world, prose, verbatim),
    (code) => el("pre", {}, literal(world, code)),
  );
}

/** A Block Kit text object of either kind. */
export function textObject(world, object) {
  const content = object.type === "mrkdwn" ? mrkdwn(world, object.text, object.verbatim) : object.text;
  return el("div", { class: "text" }, content);
}

function paragraphs(world, prose, verbatim) {
  const runs = [];
  for (const line of prose.split("\n")) {
    const quoted = QUOTE.test(line);
    if (runs.at(-1)?.quoted !== quoted) runs.push({ quoted, lines: [] });
    runs.at(-1).lines.push(line.replace(QUOTE, ""));
  }
  return runs.map(({ quoted, lines }) => {
    const content = inline(world, lines.join("\n"), verbatim);
    return quoted ? el("blockquote", {}, content) : content;
  });
}

function inline(world, text, verbatim) {
  const plain = (piece) =>
    verbatim ? decode(piece) : alternate(decode(piece), BARE, String, (t) => bare(world, t));
  const nodes = [];
  let position = 0;
  for (const match of text.matchAll(INLINE)) {
    const { bracketed, code, mark, marked } = match.groups;
    nodes.push(plain(text.slice(position, match.index)));
    if (bracketed) nodes.push(reference(world, bracketed));
    else if (code) nodes.push(el("code", {}, literal(world, code)));
    else nodes.push(el(TAGS[mark], {}, inline(world, marked, verbatim)));
    position = match.index + match[0].length;
  }
  return [...nodes, plain(text.slice(position))];
}

// Code stops formatting, but not mentions and links.
const literal = (world, text) => alternate(text, BRACKETED, decode, (inside) => reference(world, inside));

function reference(world, inside) {
  const [target, ...rest] = decode(inside).split("|");
  const label = rest.join("|");
  if (target.startsWith("@")) return userMention(world, target.slice(1));
  if (target.startsWith("#")) return channelMention(world, target.slice(1));
  if (!target.startsWith("!")) return link(target, label);

  const [keyword, subject, template = ""] = target.slice(1).split("^");
  if (keyword === "subteam") return groupMention(world, subject);
  if (keyword === "date") return formatDate(world, Number(subject), template, label);
  return BROADCASTS.includes(keyword) ? broadcast(keyword) : `<${label || keyword}>`;
}

function bare(world, token) {
  const name = token.slice(1);
  if (token.startsWith("#")) {
    const id = Object.keys(world.channelNames).find((id) => world.channelNames[id] === name);
    return id ? channelMention(world, id) : token;
  }
  if (!token.startsWith("@")) return link(token);
  if (BROADCASTS.includes(name)) return broadcast(name);
  const group = world.groups.find((group) => group.handle === name);
  return group ? groupMention(world, group.id) : token;
}
