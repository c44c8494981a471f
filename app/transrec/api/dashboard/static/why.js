// The explanation of one recommendation.

import { bars, colour } from "./charts.js";
import { card, h } from "./dom.js";
import { decimal, percent, signed, titleOf, words } from "./format.js";

export function whyCard({ item_id: id, score, parts, because, attention, distance }, attributes) {
  const title = (item) => titleOf(item, attributes.get(item));
  const shares = Object.entries(parts).map(([name, value]) => ({ label: words(name), value }));
  const causes = because.map((cause) => ({ label: title(cause.item_id), value: cause.effect, colour: colour(1) }));
  return card(
    `Why ${title(id)}?`,
    null,
    h("h3", `A score of ${decimal(score)}`, h("small", "The sum of these parts")),
    bars(shares, signed),
    causes.length > 0 && [h("h3", "Because of", h("small", "What each item adds to the score")), bars(causes, signed)],
    attention && [
      h("h3", "Attention", h("small", `Distance ‖p + r − q‖² = ${decimal(distance)}`)),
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
