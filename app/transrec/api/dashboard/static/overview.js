// Overview: is it working, and is it better than showing the bestsellers?

import { follow, get } from "./api.js";
import { columns, legend } from "./charts.js";
import { card, fill, h, heading } from "./dom.js";
import { ago, compact, count, date, duration, percent, plural } from "./format.js";
import { jobsCard, trainButton } from "./jobs.js";
import { measuredOn, qualityBars } from "./quality.js";

const LIST_ROUTE = /recommendations|similar|assortments/;

export async function overview(signal) {
  const [size, timeline, model, quality, traffic] = Array.from({ length: 5 }, () => h(".contents"));
  const drawStore = (summary) => {
    fill(
      size,
      tile("Events", compact(summary.events), `${plural(summary.users, "user")}, ${plural(summary.items, "item")}`),
    );
    fill(timeline, summary.events ? timelineCard(summary.timeline) : firstSteps());
  };
  const drawModel = (models) => {
    const live = models.find(({ status }) => status === "live");
    fill(model, modelTile(live));
    fill(quality, qualityCard(live));
  };
  const [jobs] = await Promise.all([
    jobsCard(signal),
    follow(signal, 15, () => get("dashboard/summary"), drawStore),
    follow(signal, 3, () => get("models"), drawModel),
    follow(
      signal,
      3,
      () => get("metrics").then(readTraffic),
      (figures) => fill(traffic, trafficTiles(figures)),
    ),
  ]);
  return [
    heading("Overview", "What the service knows, and how well it is doing.", trainButton()),
    h(".tiles", size, model, traffic),
    timeline,
    h(".halves", quality, jobs),
  ];
}

const tile = (title, figure, note) => h("section.card.tile", h("h2", title), h("strong", figure), h("p", note));

function modelTile(live) {
  if (!live) return tile("Live model", "None", "Lists hold popular items");
  return tile("Live model", live.algorithm, `Model ${live.id}, trained ${ago(live.created_at)}`);
}

function qualityCard(live) {
  if (!live)
    return card(
      "Quality",
      null,
      h("p.muted", "Once a model is live, its figures stand here beside the popularity baseline's."),
    );
  return card(
    "Quality against the popularity baseline",
    measuredOn(live.quality),
    qualityBars(live.algorithm, live.quality),
  );
}

/** From the Prometheus text: the lists by source, and their latency's cumulative buckets. */
function readTraffic(text) {
  const lists = { personal: 0, popular: 0 };
  const buckets = new Map();
  for (const [, name, labels, value] of text.matchAll(/^transrec_(\w+)\{(.*)\} (\S+)$/gm)) {
    const label = (key) => labels.match(`${key}="([^"]*)"`)[1];
    if (name === "lists_total") lists[label("source")] += Number(value);
    if (name === "request_seconds_bucket" && LIST_ROUTE.test(label("route"))) {
      const edge = Number(label("le").replace("+Inf", "Infinity"));
      buckets.set(edge, (buckets.get(edge) ?? 0) + Number(value));
    }
  }
  return { lists, buckets: [...buckets].sort(([a], [b]) => a - b) };
}

function quantile(buckets, share) {
  const wanted = share * buckets.at(-1)[1];
  const place = buckets.findIndex(([, below]) => below >= wanted);
  const [[from, before], [to, below]] = [buckets[place - 1] ?? [0, 0], buckets[place]];
  return to === Infinity ? from : from + ((to - from) * (wanted - before)) / (below - before);
}

function trafficTiles({ lists, buckets }) {
  const served = lists.personal + lists.popular;
  if (!served || !buckets.length)
    return ["Fallback share", "List latency"].map((title) => tile(title, "–", "No lists served yet"));
  return [
    tile("Fallback share", percent(lists.popular / served), `Of ${plural(served, "list")} since the start`),
    tile("List latency", duration(quantile(buckets, 0.5)), `Median; 99% within ${duration(quantile(buckets, 0.99))}`),
  ];
}

function timelineCard(timeline) {
  if (!timeline) return card("Events over time", null, h("p.muted", "These events have no timestamps."));
  const { start, bin_seconds: width, counts, estimated } = timeline;
  const [types, series] = [Object.keys(counts), Object.values(counts)];
  const parts = width < 86400 ? { dateStyle: "medium", timeStyle: "short" } : undefined;
  const when = (bin) => date(new Date(start).getTime() + 1000 * width * bin, parts);
  const last = series[0].length - 1;
  const [unit, length] = [
    ["day", 86400],
    ["hour", 3600],
    ["minute", 60],
  ].find(([, length]) => width >= length);
  const note = `Each column is ${plural(width / length, unit)}${estimated ? ", estimated from a sample" : ""}.`;
  const labels = [...new Set([0, Math.round(last / 2), last])].map(when);
  return card(
    "Events over time",
    note,
    types.some(Boolean) && legend(types.map((type) => type || "other")),
    columns("Events over time", series, labels, (bin, total) => `${when(bin)}: ${count(total)} events`),
  );
}

function firstSteps() {
  const step = (title, text, command) => h("li", h("h3", title), h("p.muted", text), h("pre", command));
  return card(
    "There are no events yet",
    "Three steps lead to a personal list.",
    h(
      "ol.steps",
      step(
        "Import a log",
        "CSV, xlsx, JSON Lines or Parquet, with a user and an item in each row. Or POST /events.",
        "transrec import events.csv",
      ),
      step("Train", "A running worker does this by itself once there are events.", "transrec train"),
      step(
        "Ask for a list",
        "Then open Explore to see why each item is there.",
        `curl ${location.origin}/users/42/recommendations`,
      ),
    ),
  );
}
