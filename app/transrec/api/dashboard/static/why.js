// The explanation of one recommendation.

import { bars, colour } from "./charts.js";
import { card, h } from "./dom.js";
import { decimal, digitsFor, percent, signed, titleOf, words } from "./format.js";

const MEANINGS = {
  translation: "How near the item lies to this user's taste, by TransRec",
  co_occurrence: "How often it shares a history with this user's items",
  random_walk: "How easily it is reached through users with the same items",
  sequence: "How often it came soon after the last few items",
  popularity: "How much interest it gets, over all time and lately",
  repeat: "Whether this user has come to it before",
};

export function whyCard({ item_id: id, score, parts, because, attention, distance }, attributes) {
  const title = (item) => titleOf(item, attributes.get(item));
  const effect = (value) => signed(value, (size) => decimal(size, digitsFor(score)));
  const shares = Object.entries(parts)
    .filter(([, value]) => value !== 0)
    .map(([name, value]) => ({ label: words(name), value, hint: MEANINGS[name] }))
    .sort((a, b) => b.value - a.value);
  const causes = because.map((cause) => ({ label: title(cause.item_id), value: cause.effect, colour: colour(1) }));
  return card(
    `Why ${title(id)}?`,
    null,
    h("h3", `A score of ${decimal(score, digitsFor(score))}`, h("small", "The sum of these parts")),
    h(".parts", bars(shares, effect)),
    causes.length > 0 && [h("h3", "Because of", h("small", "What each item adds to the score")), bars(causes, effect)],
    attention && [
      h("h3", "Attention", h("small", { title: "‖p + r − q‖²" }, `By memory slot · distance ${decimal(distance)}`)),
      attentionColumns(attention),
      h("a", { href: "#/memory" }, "What the memory slots stand for"),
    ],
  );
}

function attentionColumns(weights) {
  const column = (weight, slot) =>
    h("li", h("b", percent(weight, 0)), h("i", { "--size": weight / Math.max(...weights) }), h("small", slot + 1));
  return h("ol.attention", { "aria-label": "Attention on each memory slot" }, weights.map(column));
}
