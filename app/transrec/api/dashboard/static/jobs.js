// Training jobs: their live progress, and the form that queues one.

import { follow, get, post } from "./api.js";
import { ask, badge, card, field, fill, h, options } from "./dom.js";
import { ago, percent, words } from "./format.js";

const TRIGGERS = {
  api: "Asked for",
  command: "From the command line",
  no_model: "The first model",
  new_events: "After new events",
  schedule: "On schedule",
};

export async function jobsCard(signal) {
  const list = h(".contents");
  const draw = (jobs) =>
    fill(list, jobs.length ? h("ul.rows", jobs.map(row)) : h("p.muted", "Nothing has been trained yet."));
  await follow(signal, 1, () => get("jobs", { n: 5 }), draw);
  return card("Training jobs", null, list);
}

function row(job) {
  const cancel = () => post(`jobs/${job.id}/cancel`);
  const open = { href: `#/models?model=${job.model_id}`, "data-focus": `job ${job.id}` };
  return h(
    "li.job",
    h(
      ".text",
      h("strong", `Job ${job.id}`, job.request.algorithm && ` · ${job.request.algorithm}`),
      h("small", `${TRIGGERS[job.trigger]}, ${ago(job.created_at)}`),
    ),
    job.model_id && h("a", open, `Model ${job.model_id}`),
    !job.finished_at && h("button.quiet", { onclick: cancel, "data-focus": `job ${job.id}` }, "Cancel"),
    badge(job.status),
    job.status === "running" &&
      h("label.progress", h("progress", { value: job.progress }), `${words(job.stage)} · ${percent(job.progress, 0)}`),
    job.status === "queued" && h("p.muted", "Waiting for ", h("code", "transrec worker"), "."),
    job.error && h("p.problem", job.error),
  );
}

export const trainButton = () => h("button.primary", { onclick: askToTrain }, "Train a model");

async function askToTrain() {
  const algorithms = await get("dashboard/algorithms");
  const destinations = [
    ["gate", "Make it live if it passes the gate"],
    ["standby", "Keep it on standby"],
    ["force", "Make it live whatever the gate finds"],
  ];
  const content = [
    field(
      "Algorithm",
      h("select", { name: "algorithm" }, options([["", "The default"], ...algorithms.map((name) => [name, name])])),
    ),
    field("Settings", h("input", { name: "settings", placeholder: "epochs=10 minutes=5", autocomplete: "off" })),
    field("When it is done", h("select", { name: "destination" }, options(destinations))),
    h(
      "label.check",
      h("input", { type: "checkbox", name: "from_scratch" }),
      "Train from scratch, not from the live model",
    ),
  ];
  ask("Train a model", content, "Start training", (form) =>
    post("jobs", {
      algorithm: form.get("algorithm") || null,
      settings: parseSettings(form.get("settings")),
      force: form.get("destination") === "force",
      standby: form.get("destination") === "standby",
      from_scratch: form.has("from_scratch"),
    }),
  );
}

function parseSettings(text) {
  const pairs = text
    .split(/[\s,]+/)
    .filter(Boolean)
    .map((pair) => pair.split("="));
  if (pairs.some((pair) => pair.length !== 2)) throw new Error("Write each setting as name=value, with no spaces.");
  return Object.fromEntries(pairs);
}
