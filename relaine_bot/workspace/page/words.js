// The page's own words. The English is the key, and the server puts the translations in the page.

import { byId } from "./dom.js";

const translations = new Map(Object.entries(JSON.parse(byId("translations").content)));
const { lang } = document.documentElement;

/** For dates: the page's language, in the browser's variety of it if it has one. */
export const LOCALE = navigator.languages.find((tag) => tag.split("-")[0] === lang) ?? lang;

/** The sentence in pieces, so that a value for one of its {names} can be an element. */
export const phrase = (english, values = {}) =>
  (translations.get(english) ?? english).split(/\{(\w+)\}/).map((piece, i) => (i % 2 ? values[piece] : piece));

export const _ = (english, values) => phrase(english, values).join("");
