// Experiments: each A/B test's arms, with their lifts and intervals.

import { follow, get, post } from "./api.js";
import { interval } from "./charts.js";
import { ask, badge, card, empty, field, fill, h, heading, options, table } from "./dom.js";
import { count, date, decimal, percent } from "./format.js";

const REPORTS_OPEN = 3;

export async function experiments(signal) {
  const list = h(".contents");
  // A report reads every recorded list, so a stopped experiment's is fetched once, and an old one's only on request.
  const reports = new Map();
  const fetchReport = async ({ name }) => reports.set(name, await get(`experiments/${name}/report`));
  const load = async () => {
    const all = await get("experiments");
    await Promise.all(
      all
        .slice(0, REPORTS_OPEN)
        .filter((one) => !one.stopped_at || !reports.has(one.name))
        .map(fetchReport),
    );
    return all.map((one) => [one, reports.get(one.name)]);
  };
  const stop =
    ({ name }) =>
    () =>
      ask(`Stop ${name}`, h("p", "Everyone gets the live model again. The report stays."), "Stop it", () =>
        post(`experiments/${name}/stop`).then(refresh),
      );
  const section = ([experiment, report]) =>
    card(
      [experiment.name, badge(experiment.stopped_at ? "stopped" : "running")],
      period(experiment),
      report
        ? results(experiment, report)
        : h(".actions", h("button", { onclick: () => fetchReport(experiment).then(refresh) }, "Show the report")),
      !experiment.stopped_at && h("button.corner", { onclick: stop(experiment), "data-focus": "stop" }, "Stop"),
    );
  const none = empty(
    "There are no experiments yet",
    h("p", "Held-out figures say which model predicts better. An A/B test says which one sells more."),
  );
  const refresh = await follow(signal, 30, load, (all) => fill(list, all.length ? all.map(section) : h(".card", none)));
  const start = h("button.primary", { onclick: () => askToStart(refresh) }, "Start an experiment");
  return [
    heading("Experiments", "Users are split between arms, and each arm is compared with the first.", start),
    list,
  ];
}

const period = ({ started_at: start, stopped_at: stop }) =>
  [...new Set([date(start), stop ? date(stop) : "now"])].join(" to ");

function results(experiment, report) {
  const lifts = report.arms.flatMap((arm) => [arm.rate_lift, arm.value_lift]).filter(Boolean);
  const ends = [-0.01, 0.01, ...lifts.flatMap(({ low, high }) => [low, high])];
  const row = (arm, place) => {
    const lift = (found) =>
      found
        ? interval(found, Math.min(...ends), Math.max(...ends))
        : h("span.muted", place ? "Too early to say" : "Reference");
    return [
      h(".text", h("strong", arm.name), h("small", sourceOf(experiment.arms[place]))),
      count(arm.users),
      percent(arm.rate),
      lift(arm.rate_lift),
      decimal(arm.value),
      lift(arm.value_lift),
    ];
  };
  const counted = report.counting === "all" ? "after their first list" : "credited to a list";
  return [
    report.warnings.map((warning) => h("p.warning", warning)),
    table(["Arm", "#Users", "#Rate", "Lift in rate", "#Value per user", "Lift in value"], report.arms.map(row)),
    h(
      "p.muted",
      `The rate is the share of users with a “${report.event_type}” event ${counted}.`,
      lifts.length > 0 && " Bars are 95% intervals: one that crosses the line may be chance.",
    ),
  ];
}

function sourceOf({ model, algorithm, control }) {
  if (control) return "Your own list";
  return model ? `Model ${model}` : algorithm ? `Newest ${algorithm}` : "The live model";
}

async function askToStart(refresh) {
  const models = await get("models");
  const sources = [
    {},
    ...[...new Set(models.map((model) => model.algorithm))].map((algorithm) => ({ algorithm })),
    ...models.map(({ id }) => ({ model: id })),
    { control: true },
  ];
  const arm = (name) =>
    field(`Arm ${name}`, h("select", { name }, options(sources.map((source, place) => [place, sourceOf(source)]))));
  const content = [
    field(
      "Name",
      h("input", {
        name: "name",
        required: true,
        pattern: "[A-Za-z0-9][\\w.\\-]*",
        title: "Letters, digits, dots and dashes",
        placeholder: "spring-test",
      }),
    ),
    arm("A"),
    arm("B"),
    field("Event type that counts", h("input", { name: "event_type", value: "purchase", required: true })),
  ];
  ask("Start an experiment", content, "Start", (form) =>
    post("experiments", {
      name: form.get("name"),
      event_type: form.get("event_type"),
      arms: ["A", "B"].map((name) => ({ name, ...sources[form.get(name)] })),
    }).then(refresh),
  );
}
