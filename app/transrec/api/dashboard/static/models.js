// Models: compare them, see how each trained and what the gate found, promote and roll back.

import { follow, get, post } from "./api.js";
import { bars, colour, legend, lines } from "./charts.js";
import { ask, badge, card, empty, fill, h, heading, table } from "./dom.js";
import { ago, count, duration, percent, words } from "./format.js";
import { jobsCard, trainButton } from "./jobs.js";
import { measuredOn } from "./quality.js";

export async function models(signal, parameters) {
  const [registry, rollback, detail] = [h(".contents"), h(".contents"), h(".contents")];
  let chosen = parameters.get("model");

  const change = (title, text, path) => () => ask(title, h("p", text), title, () => post(path).then(refresh));
  const promote = ({ id }) =>
    change(
      `Promote model ${id}`,
      "It replaces the live model on every replica within seconds.",
      `models/${id}/promote`,
    );

  function draw(all) {
    const model = all.find(({ id }) => id === chosen) ?? all.find(({ status }) => status === "live") ?? all[0];
    const choose = (id) => () => {
      chosen = id;
      history.replaceState(null, "", `#/models?model=${id}`);
      draw(all);
    };
    const onclick = change("Roll back", "The model that was live before this one serves again.", "models/rollback");
    fill(
      rollback,
      all.some(({ status }) => status === "replaced") && h("button", { onclick, "data-focus": "back" }, "Roll back"),
    );
    if (!model)
      return fill(registry, h(".card", empty("There are no models yet", h("p", "Import events, then train one."))));
    fill(registry, comparison(all, model, choose, promote));
    fill(detail, h(".halves", facts(model), curves(model)));
  }

  const [refresh, jobs] = await Promise.all([follow(signal, 2, () => get("models"), draw), jobsCard(signal)]);
  return [
    heading("Models", "Each run is measured, and goes live only if it passes the gate.", rollback, trainButton()),
    registry,
    detail,
    jobs,
  ];
}

function comparison(all, shown, choose, promote) {
  const { k } = shown.quality;
  const row = (model) => {
    const { id, quality } = model;
    const name = { onclick: choose(id), "aria-pressed": String(model === shown), "data-focus": `model ${id}` };
    return [
      h("button.link", name, `${id} · ${model.algorithm}`),
      badge(model.status),
      ago(model.created_at),
      count(model.events),
      percent(quality.hr),
      h("b", percent(quality.ndcg)),
      percent(quality.baseline.ndcg),
      percent(quality.coverage),
      model.status !== "live" &&
        h(
          "button.quiet",
          { onclick: promote(model), "aria-label": `Promote model ${id}`, "data-focus": `promote ${id}` },
          "Promote",
        ),
    ];
  };
  return card(
    "Registry",
    "Each model has held-out events of its own, so compare it with its own baseline.",
    table(
      ["Model", "Status", "Trained", "#Events", `#Hit rate@${k}`, `#nDCG@${k}`, "#Baseline nDCG", "#Coverage", "#"],
      all.map(row),
    ),
  );
}

function facts(model) {
  const { quality } = model;
  const rows = [
    { label: model.algorithm, value: quality.ndcg },
    ...Object.entries(quality.parts).map(([name, part]) => ({
      label: `${words(name)} alone`,
      value: part.ndcg,
      colour: colour(1),
    })),
    { label: "Baseline (popular)", value: quality.baseline.ndcg, colour: "var(--baseline)" },
  ];
  const origin = model.parent_id ? `from model ${model.parent_id}` : "from scratch";
  const chosen = Object.entries(model.settings).filter(([, value]) => value !== null);
  const automatic = Object.keys(model.settings).length - chosen.length;
  const { low, high } = quality.ndcg_interval;
  return card(
    `Model ${model.id}`,
    `Trained ${origin} in ${duration(model.seconds)} on ${model.device}.`,
    h("p.verdict", { "data-status": model.status }, h("b", "Gate"), model.reason),
    h("h3", `nDCG@${quality.k}`, h("small", `95% interval ${percent(low)} to ${percent(high)}`)),
    bars(rows, percent),
    h("p.muted", measuredOn(quality)),
    h("h3", "Settings"),
    h(
      "ul.chips",
      chosen.map(([name, value]) => h("li", `${name} `, h("b", String(value)))),
      automatic > 0 && h("li", `${automatic} chosen automatically`),
    ),
  );
}

function curves({ curve }) {
  const figures = [...new Set(curve.flatMap((point) => Object.keys(point.figures)))];
  const chart = (figure) => {
    const stages = Map.groupBy(
      curve.filter((point) => figure in point.figures),
      (point) => point.stage,
    );
    // The stages lie end to end, without the time spent between them.
    let elapsed = 0;
    const series = [...stages.values()].map((points) => {
      const shift = elapsed - points[0].seconds;
      elapsed = shift + points.at(-1).seconds;
      return points.map((point) => [shift + point.seconds, point.figures[figure]]);
    });
    return [h("h3", words(figure)), legend([...stages.keys()]), lines(`${figure} during training`, series, duration)];
  };
  return card(
    "Training curve",
    null,
    figures.length ? figures.map(chart) : h("p.muted", "This algorithm reports no curve."),
  );
}
