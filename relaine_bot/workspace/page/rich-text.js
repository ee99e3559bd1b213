// The rich_text block: a tree whose text is never parsed for markup.

import { el } from "./dom.js";
import { broadcast, channelMention, formatDate, groupMention, link, userMention } from "./references.js";

const PART_TAGS = { rich_text_section: "div", rich_text_preformatted: "pre", rich_text_quote: "blockquote" };
const STYLE_TAGS = { code: "code", bold: "strong", italic: "em", strike: "s" };
const INDENT_PIXELS = 22;

const INLINE = {
  text: (world, { text }) => text,
  link: (world, { url, text }) => link(url, text),
  user: (world, { user_id }) => userMention(world, user_id),
  usergroup: (world, { usergroup_id }) => groupMention(world, usergroup_id),
  channel: (world, { channel_id }) => channelMention(world, channel_id),
  broadcast: (world, { range }) => broadcast(range),
  date: (world, { timestamp, format, fallback }) => formatDate(world, timestamp, format, fallback),
  emoji: (world, { name, unicode }) =>
    unicode ? String.fromCodePoint(...unicode.split("-").map((hex) => parseInt(hex, 16))) : `:${name}:`,
};

export function richText(world, block) {
  return el(
    "div",
    { class: "rich text" },
    block.elements.map((element) => part(world, element)),
  );
}

function part(world, element) {
  if (element.type !== "rich_text_list") return el(PART_TAGS[element.type], {}, run(world, element));
  const items = element.elements.map((item) => el("li", {}, run(world, item)));
  const list =
    element.style === "ordered" ? el("ol", { start: (element.offset ?? 0) + 1 }, items) : el("ul", {}, items);
  list.style.marginLeft = `${(element.indent ?? 0) * INDENT_PIXELS}px`;
  return list;
}

function run(world, section) {
  return section.elements.map((element) =>
    Object.entries(STYLE_TAGS)
      .filter(([style]) => element.style?.[style])
      .reduce((inner, [, tag]) => el(tag, {}, inner), INLINE[element.type](world, element)),
  );
}
