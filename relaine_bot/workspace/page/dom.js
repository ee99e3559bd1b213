// Building elements. Content only ever becomes text nodes, never markup.

export const byId = (id) => document.getElementById(id);

/** el("button", {class: "button", onclick}, "Label"). Absent attributes and children are skipped. */
export function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value === true) node.setAttribute(name, "");
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

/** Show the text, or hide the element if there is none. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
  node.hidden = !text;
}

const drawnFrom = new WeakMap();

/** Redraw only if `inputs` changed, and give focus back to the control with the same data-key. */
export function redraw(container, inputs, draw) {
  const signature = JSON.stringify(inputs);
  if (drawnFrom.get(container) === signature) return;
  drawnFrom.set(container, signature);
  const focused = container.contains(document.activeElement) ? document.activeElement : null;
  container.replaceChildren(...[draw()].flat(Infinity).filter(Boolean));
  if (!focused) return;
  const twin = [...container.querySelectorAll("[data-key]")].find(
    (n) => n.dataset.key === focused.dataset.key,
  );
  (twin ?? container.closest("[tabindex]"))?.focus({ preventScroll: true });
}

/** Make the container's children exactly `nodes`, leaving alone those already in place. */
export function arrange(container, nodes) {
  const wanted = new Set(nodes);
  for (const child of [...container.children]) if (!wanted.has(child)) child.remove();
  nodes.forEach((node, index) => {
    if (container.children[index] !== node) container.insertBefore(node, container.children[index] ?? null);
  });
}

/** Mark a control busy while `work` runs. Disabling it instead would drop the keyboard focus. */
export async function whileBusy(control, work) {
  if (control.getAttribute("aria-busy")) return;
  control.setAttribute("aria-busy", "true");
  try {
    await work();
  } finally {
    control.removeAttribute("aria-busy");
  }
}
