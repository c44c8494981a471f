// Shows the page that the address names, once there is a key.

import { get, hasKey, setKey } from "./api.js";
import { field, fill, h } from "./dom.js";
import { experiments } from "./experiments.js";
import { explore } from "./explore.js";
import { words } from "./format.js";
import { memory } from "./memory.js";
import { models } from "./models.js";
import { overview } from "./overview.js";

const PAGES = new Map(Object.entries({ overview, explore, memory, models, experiments }));
const main = document.querySelector("main");
const alert = document.querySelector("#alert");
let visit = new AbortController();

function leave() {
  visit.abort();
  visit = new AbortController();
  fill(alert);
}

async function show() {
  leave();
  if (location.hash.startsWith("#key=")) {
    setKey(decodeURIComponent(location.hash.slice("#key=".length)));
    history.replaceState(null, "", "#/overview");
  }
  if (!hasKey()) return askForKey();
  const [path, parameters] = location.hash.slice(2).split("?");
  const name = PAGES.has(path) ? path : "overview";
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
  document.title = `${words(name)} · transrec`;
  const { signal } = visit;
  main.ariaBusy = "true";
  try {
    const [content, synthetic] = await Promise.all([
      PAGES.get(name)(signal, new URLSearchParams(parameters)),
      get("dashboard/synthetic"),
    ]);
    document.querySelector("#synthetic").hidden = !synthetic;
    if (!signal.aborted) fill(main, content).focus({ preventScroll: true });
  } catch (error) {
    if (!signal.aborted)
      fill(main, h(".empty", h("h2", "This page could not be loaded"), h("button", { onclick: show }, "Try again")));
    throw error;
  } finally {
    main.ariaBusy = "false";
  }
}

function askForKey(problem) {
  leave();
  const input = h("input", { type: "password", required: true, autocomplete: "off" });
  const onsubmit = (event) => {
    event.preventDefault();
    setKey(input.value.trim());
    show();
  };
  fill(
    main,
    h(
      "form.card.sign-in",
      { onsubmit },
      h("h1", "Enter the admin key"),
      h("p.muted", h("code", "transrec keys"), " prints it. It is kept only in this tab."),
      field("Admin key", input),
      h("p.problem", { role: "alert" }, problem),
      h("button.primary", "Open the dashboard"),
    ),
  );
  input.focus();
}

addEventListener("unhandledrejection", (event) => {
  const { status, message } = event.reason;
  if (status === 401 || status === 403) askForKey("That is not the admin key.");
  else fill(alert, h("p", message));
  if (status !== undefined) event.preventDefault();
});
addEventListener("connected", () => fill(alert));
addEventListener("hashchange", show);
show();
