// The link's secret is its fragment, which a browser sends nowhere. Every word shown comes from the server.
const main = document.querySelector("main");
const link = location.hash.slice(1);

const bytes = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));
const text = (buffer) =>
  btoa(String.fromCharCode(...new Uint8Array(buffer))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");

/** Shows one of the page's prepared remarks, or none. */
function remark(name) {
  for (const node of document.querySelectorAll("[data-remark]")) node.hidden = node.dataset.remark !== name;
  document.querySelector("[data-remark]:not([hidden])")?.scrollIntoView({ block: "nearest" });
}

async function ask(credential) {
  let answer;
  try {
    const response = await fetch(location.pathname, { method: "POST", body: JSON.stringify({ link, credential }) });
    answer = await response.json();
    if (typeof answer.html !== "string") throw new TypeError();
  } catch {
    return remark("unreachable");
  }
  remark();
  main.innerHTML = answer.html;
  document.documentElement.lang = answer.language;
  scrollTo(0, 0);
  const button = main.querySelector("button");
  if (!button) return main.querySelector("h1").focus();
  button.disabled = !window.PublicKeyCredential;
  if (button.disabled) remark("unsupported");
  button.onclick = async () => {
    button.disabled = true;
    remark();
    await sign(answer.options).then(ask, (error) => remark(why(error)));
    button.disabled = false;
  };
}

function why({ name }) {
  // A browser will not tell a page whether someone cancelled or had no passkey at hand.
  if (name === "NotAllowedError" || name === "AbortError") return "cancelled";
  if (name === "InvalidStateError") return "enrolled";
  return name === "SecurityError" ? "elsewhere" : "unsupported";
}

// By hand, since `parseRequestOptionsFromJSON` and `toJSON` are missing from phones a few years old.
async function sign(options) {
  const publicKey = { ...options, challenge: bytes(options.challenge) };
  if (options.user) publicKey.user = { ...options.user, id: bytes(options.user.id) };
  for (const list of ["allowCredentials", "excludeCredentials"]) {
    publicKey[list] = options[list]?.map((key) => ({ ...key, id: bytes(key.id) }));
  }
  const { id, type, response } = await navigator.credentials[options.user ? "create" : "get"]({ publicKey });
  const parts = ["clientDataJSON", "attestationObject", "authenticatorData", "signature"].filter((it) => response[it]);
  return { id, rawId: id, type, response: Object.fromEntries(parts.map((it) => [it, text(response[it])])) };
}

// A second link opened in the same tab differs only in its fragment, which loads nothing.
addEventListener("hashchange", () => location.reload());
ask();
