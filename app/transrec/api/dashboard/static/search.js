// Finding a user or an item by id or title.

import { get, query } from "./api.js";
import { card, empty, fill, h } from "./dom.js";
import { detailsOf, titleOf } from "./format.js";

const TYPING_PAUSE = 150;

const links = (kind, entries) =>
  entries.map(({ id, attributes }) =>
    h(
      "li",
      h(
        "a.text",
        { href: `#/explore${query({ [kind]: id })}` },
        h("strong", titleOf(id, attributes)),
        h("small", detailsOf(attributes)),
      ),
    ),
  );

export function searchBox() {
  const results = h(".results");
  let timer;
  const search = async () => {
    const q = input.value.trim();
    const found = q && (await get("dashboard/search", { q }));
    if (q !== input.value.trim()) return;
    const group = (title, kind, entries) => entries.length > 0 && [h("h3", title), h("ul.rows", links(kind, entries))];
    const groups = q ? [group("Users", "user", found.users), group("Items", "item", found.items)] : [];
    fill(results, groups, q && !groups.some(Boolean) && h("p.muted", "No user or item matches."));
  };
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(search, TYPING_PAUSE);
  };
  const onkeydown = (event) => {
    const stops = [input, ...results.querySelectorAll("a")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      stops[stops.indexOf(event.target) + step]?.focus();
    }
    if (event.key === "Escape") {
      input.focus();
      fill(results);
    }
  };
  const onsubmit = async (event) => {
    event.preventDefault();
    await search();
    results.querySelector("a")?.click();
  };
  const input = h("input", {
    type: "search",
    maxlength: 256,
    placeholder: "An id or a title",
    autocomplete: "off",
    oninput,
  });
  return h(
    "form.search",
    { role: "search", onsubmit, onkeydown },
    h("label.field", h("span", "Find a user or an item"), input),
    results,
  );
}

export async function startingPoints() {
  const { users, items } = await get("dashboard/search");
  if (!users.length && !items.length)
    return h(".card", empty("There is nothing to explore yet", h("p", "Import events, and their users appear here.")));
  const list = (kind, entries) =>
    entries.length ? h("ul.rows", links(kind, entries)) : h("p.muted", "There are none yet.");
  return h(
    ".halves",
    card("Users in recent events", "Open one for their history and their list.", list("user", users)),
    card("Items in recent events", "Open one for similar items, or to start a session.", list("item", items)),
  );
}
