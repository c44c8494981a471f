// Explore: a history beside its list, and why each item is there. A session built here is stored nowhere.

import { get, nullIfMissing, post, query } from "./api.js";
import { card, field, fill, h, heading } from "./dom.js";
import { date, decimal, detailsOf, digitsFor, exampleFilter, titleOf } from "./format.js";
import { attributesOf } from "./items.js";
import { searchBox, startingPoints } from "./search.js";
import { whyCard } from "./why.js";

const LENGTH = 10;

export async function explore(signal, parameters) {
  const [user, item] = [parameters.get("user"), parameters.get("item")];
  const state = { user, item, session: parameters.getAll("session"), filter: parameters.get("filter") };
  const [view, problem] = [h(".contents"), h("p.problem", { role: "alert" })];
  let turn = 0;

  /** Draw the page with these changes. If the API refuses them, say why and keep what is shown. */
  async function update(changes = {}) {
    const next = { ...state, ...changes };
    const mine = ++turn;
    try {
      const content = await (next.item
        ? itemView(next, suggest)
        : next.user || next.session.length
          ? listView(next, update, suggest)
          : startingPoints());
      if (mine !== turn || signal.aborted) return;
      history.replaceState(null, "", `#/explore${query(Object.assign(state, next))}`);
      fill(view, content);
      fill(problem);
    } catch (error) {
      if (error.status !== 422 && error.status !== 404) throw error;
      fill(problem, error.message);
    }
  }

  const filter = h("input", { value: state.filter, spellcheck: "false" });
  const suggest = (attributes) => (filter.placeholder ||= `such as: ${exampleFilter(attributes) || "price < 50"}`);
  const onsubmit = (event) => {
    event.preventDefault();
    update({ filter: filter.value.trim() });
  };
  await update();
  return [
    heading("Explore", "See what anyone is shown, and why."),
    h(
      ".toolbar",
      searchBox(),
      (user || item || state.session.length > 0) &&
        h("form.filter", { onsubmit }, field("Filter on item attributes", filter), h("button", "Apply")),
    ),
    problem,
    view,
  ];
}

const describe = (id, attributes, note = detailsOf(attributes)) => [
  h("strong", { title: titleOf(id, attributes) }, titleOf(id, attributes)),
  h("small", { title: note }, note),
];

const itemLink = (id, attributes, note) =>
  h("a.text", { href: `#/explore${query({ item: id })}` }, describe(id, attributes, note));

const listOf = (rows, ifEmpty) => (rows.length ? h("ol.rows", rows) : h("p.muted", ifEmpty));

async function listView({ user, session, filter }, update, suggest) {
  const request = { user_id: user, history: session, filter: filter || null, n: LENGTH, at: new Date() };
  const [list, past] = await Promise.all([
    post("recommendations", request),
    user && get(`users/${encodeURIComponent(user)}/events`, { n: LENGTH }).catch(nullIfMissing),
  ]);
  const events = past?.events ?? [];
  const attributes = await attributesOf([...session, ...[...events, ...list.items].map((row) => row.item_id)]);
  suggest(attributes.get(list.items[0]?.item_id));
  const why = h(".why", { "aria-live": "polite" });

  async function open(place) {
    openers.forEach((opener, other) => (opener.ariaPressed = String(other === place)));
    const asked = { user_id: user, history: session, item_id: list.items[place].item_id, at: request.at.toISOString() };
    const found = await get("explain", asked).catch(nullIfMissing);
    const causes = await attributesOf(found?.because.map((cause) => cause.item_id) ?? []);
    if (openers[place].ariaPressed !== "true") return;
    const unknown = h("p.muted", "Nothing is known of this user, so the list holds what is popular.");
    fill(why, found ? whyCard(found, new Map([...attributes, ...causes])) : card("Why?", null, unknown));
  }

  const openers = list.items.map(({ item_id: id }, place) => {
    const onclick = () => open(place).then(() => why.scrollIntoView({ block: "nearest" }));
    return h("button.text", { onclick, "data-focus": `open ${place}` }, describe(id, attributes.get(id)));
  });
  const sessionButton = (sign, verb, id, changed, place) => {
    const label = `${verb} the session: ${titleOf(id, attributes.get(id))}`;
    return h(
      "button.round",
      { onclick: () => update({ session: changed }), title: label, "aria-label": label, "data-focus": sign + place },
      sign,
    );
  };
  const recommended = list.items.map(({ item_id: id, score }, place) =>
    h(
      "li",
      h("span.rank", place + 1),
      openers[place],
      h("span.score", decimal(score, digitsFor(list.items[0].score))),
      sessionButton("+", "Add to", id, [...session, id], place),
    ),
  );
  const clicked = session.map((id, place) =>
    h(
      "li.fresh",
      itemLink(id, attributes.get(id), "This session only"),
      sessionButton("×", "Remove from", id, session.toSpliced(place, 1), place),
    ),
  );
  const stored = events.map((event) =>
    h("li", itemLink(event.item_id, attributes.get(event.item_id), describeEvent(event))),
  );
  if (openers.length) await open(0);

  const arm = list.experiment ? `, in arm ${list.experiment.arm}` : "";
  const source = list.source === "personal" ? `From model ${list.model}${arm}.` : "Popular items, as a fallback.";
  const hint = recommended.length ? " Try + to add an item to the session." : "";
  return h(
    ".thirds",
    card(
      user ? `History of user ${user}` : "An anonymous session",
      "Newest first.",
      h(".history", listOf([...clicked.toReversed(), ...stored], "No events.")),
    ),
    card("Recommended", source + hint, listOf(recommended, "No item is eligible.")),
    why,
  );
}

const describeEvent = ({ type, rating, timestamp }) =>
  [type, rating != null && `rated ${rating}`, timestamp && date(timestamp)].filter(Boolean).join(" · ");

async function itemView({ item, filter }, suggest) {
  const path = `items/${encodeURIComponent(item)}`;
  const similar = (kind) => get(`${path}/similar`, { kind, filter, n: LENGTH, include_attributes: true });
  const [{ attributes }, alike, together] = await Promise.all([get(path), similar("alike"), similar("together")]);
  suggest(attributes);
  const rows = (list) =>
    listOf(
      list.items.map((row) => h("li", itemLink(row.item_id, row.attributes))),
      "No item is eligible.",
    );
  const facts = Object.entries(attributes).map(([name, value]) => [h("dt", name), h("dd", [value].flat().join(", "))]);
  const start = h(
    "a.button.primary",
    { href: `#/explore${query({ session: item, filter })}` },
    "Start a session with it",
  );
  return h(
    ".thirds",
    card(titleOf(item, attributes), `Item ${item}`, h("dl.facts", facts), h(".actions", start)),
    card("Alike", "Alternatives to it.", rows(alike)),
    card("Together", "What goes with it.", rows(together)),
  );
}
