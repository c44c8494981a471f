// Building the page. Text only ever becomes a text node, so markup in an id or attribute stays text.

const SVG_TAGS = new Set(["svg", "polyline"]);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** h("p.muted", { title: "…" }, "text", child). The attributes may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag || "div");
  if (classes.length) element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

/** Replace an element's content. The keyboard's focus stays on the control with the same `data-focus`. */
export function fill(element, ...children) {
  const focus = element.contains(document.activeElement) && document.activeElement.dataset.focus;
  element.replaceChildren(...present(children));
  if (focus) element.querySelector(`[data-focus="${CSS.escape(focus)}"]`)?.focus({ preventScroll: true });
  return element;
}

export const heading = (title, lead, ...actions) =>
  h("header.heading", h("div", h("h1", title), h("p", lead)), h(".actions", actions));

export const card = (title, note, ...content) =>
  h("section.card", h("header", h("h2", title), note && h("p", note)), content);

export const empty = (title, ...content) => h(".empty", h("h2", title), content);

export const badge = (status) => h("span.badge", { "data-status": status }, status.replace("_", " "));

export const field = (label, control) => h("label.field", h("span", label), control);

export const options = (values) => values.map(([value, label]) => h("option", { value }, label));

/** A column whose title starts with "#" holds numbers. */
export function table(titles, rows) {
  const names = titles.map((title) => title.replace("#", ""));
  const cell = (tag, column, content) =>
    h(titles[column].startsWith("#") ? `${tag}.number` : tag, { "data-title": names[column] }, content);
  return h(
    ".scroller",
    { tabindex: 0 },
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          names.map((name, column) => cell("th", column, name)),
        ),
      ),
      h(
        "tbody",
        rows.map((row) =>
          h(
            "tr",
            row.map((content, column) => cell("td", column, content)),
          ),
        ),
      ),
    ),
  );
}

/** A modal form. It stays open and shows the reason if `submit` fails. */
export function ask(title, content, action, submit) {
  const problem = h("p.problem", { role: "alert" });
  const onsubmit = async (event) => {
    event.preventDefault();
    try {
      await submit(new FormData(event.target));
      dialog.close();
    } catch (error) {
      fill(problem, error.message);
    }
  };
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const form = h(
    "form",
    { onsubmit },
    h("h2", title),
    content,
    problem,
    h(".actions", cancel, h("button.primary", action)),
  );
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();
}
