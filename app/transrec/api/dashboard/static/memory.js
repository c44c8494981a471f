// Memory: what each slot of the model's relational memory has come to stand for.

import { get, nullIfMissing, query } from "./api.js";
import { card, empty, h, heading, table } from "./dom.js";
import { count, date, percent, signed, titleOf } from "./format.js";
import { attributesOf } from "./items.js";

const NOTABLE_LIFT = 1.1;
const LEAD =
  "The model relates a user to an item by a mix of a few learned vectors, its memory slots. Attention sets the mix.";

export async function memory(signal, parameters) {
  const id = parameters.get("model") ?? (await get("metrics/quality").catch(nullIfMissing))?.model;
  const path = `models/${encodeURIComponent(id)}`;
  const slots = id && (await get(`${path}/slots`).catch(nullIfMissing));
  if (!slots) {
    const remedy = h(
      "p",
      "Train hybrid, transrec or transrec-paper on the ",
      h("a", { href: "#/models" }, "Models"),
      " page.",
    );
    return [heading("Memory", LEAD), h(".card", empty(id ? `Model ${id} has no memory` : "No model is live", remedy))];
  }
  const [byRating, byTime, relations, attributes] = await Promise.all([
    get(`${path}/attention`, { by: "rating" }),
    get(`${path}/attention`, { by: "time" }),
    get(`${path}/relations`),
    attributesOf(slots.flatMap((slot) => slot.items.map((item) => item.item_id))),
  ]);
  const maps = [heatMap(byRating, "rating", String), heatMap(byTime, "time", date)].filter(Boolean);
  return [
    heading("Memory", LEAD),
    h(
      ".slots",
      slots.map((slot, place) => slotCard(slot, place, attributes)),
    ),
    h(".halves.ragged", maps.length > 0 && h(".stack", maps), relationsCard(relations)),
  ];
}

function slotCard(slot, place, attributes) {
  const item = ({ item_id: id }) => {
    const title = titleOf(id, attributes.get(id));
    return h("li", h("a", { href: `#/explore${query({ item: id })}`, title }, title));
  };
  const trait = ({ of, name, value, lift }) =>
    h(
      "li",
      { title: `${lift.toFixed(2)} times the slot's usual attention` },
      of === "user" ? `user ${name} ` : `${name} `,
      h("b", value),
    );
  const traits = slot.attributes.filter(({ lift }) => lift >= NOTABLE_LIFT);
  return card(
    `Slot ${place + 1}`,
    `${percent(slot.attention, 0)} of attention`,
    h("ol.typical", slot.items.slice(0, 5).map(item)),
    h("ul.chips", traits.slice(0, 3).map(trait)),
  );
}

function heatMap({ overall, groups }, by, nameOf) {
  const title = `Attention by ${by}`;
  if (!groups.length) return null;
  const shift = (weight, slot) => weight - overall[slot];
  const widest = Math.max(0.05, ...groups.flatMap((group) => group.attention.map(shift).map(Math.abs)));
  const cell = (weight, slot) =>
    h(
      "span.heat",
      {
        "--size": Math.abs(shift(weight, slot)) / widest,
        "--colour": shift(weight, slot) > 0 ? "var(--more)" : "var(--less)",
        title: `${signed(shift(weight, slot), percent)} against the slot's mean`,
      },
      percent(weight, 0),
    );
  const rows = groups.map((group) =>
    [nameOf(group.label), group.attention.map(cell), h("small", count(group.events))].flat(),
  );
  return card(
    title,
    "Mean attention on each slot. Blue is above the slot's usual share, and orange below.",
    h(
      ".heat-map",
      table([by === "time" ? "From" : "Rating", ...overall.map((_, slot) => `${slot + 1}`), "#Events"], rows),
    ),
  );
}

function relationsCard({ events, matches }) {
  const title = "Do similar relations share attributes?";
  if (!matches.length) return card(title, null, h("p.muted", "Import users or items with attributes to find out."));
  const gain = ({ match, chance }) => match - chance;
  const most = Math.max(...matches.flatMap(({ match, chance }) => [match, chance])) || 1;
  const row = (found) => [
    [found.user_attribute && `user ${found.user_attribute}`, found.item_attribute].filter(Boolean).join(" + "),
    h(
      ".pair",
      h(".track", h("i", { "--size": found.match / most })),
      h(".track", h("i", { "--size": found.chance / most, "--colour": "var(--baseline)" })),
    ),
    h("b", percent(found.match)),
    percent(found.chance),
  ];
  return card(
    title,
    `Each of ${count(events)} events is paired with the one whose relation vector is nearest.`,
    table(
      ["Attribute", "", "#Shared", "#By chance"],
      matches
        .toSorted((a, b) => gain(b) - gain(a))
        .slice(0, 14)
        .map(row),
    ),
  );
}
