// Numbers, times and names as people read them.

const MINUS = "−";
const TITLE_NAMES = [/^title$/i, /^name$/i, /title|name/i, /^desc/i];
const AGES = [
  ["year", 31536000],
  ["month", 2592000],
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
];

export const count = (value) => Math.round(value).toLocaleString("en");
export const compact = (value) => value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
export const percent = (fraction, digits = 1) => `${(100 * fraction).toFixed(digits)}%`;
export const decimal = (value, digits = 2) => value.toFixed(digits).replace("-", MINUS);
/** Decimals enough for scores of that size. */
export const digitsFor = (score) => (Math.abs(score) < 0.5 ? 4 : 2);
export const signed = (value, format = decimal) => (value < 0 ? MINUS : "+") + format(Math.abs(value));
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const words = (name) =>
  name
    .replace(/^co_/, "co-")
    .replaceAll("_", " ")
    .replace(/^./, (first) => first.toUpperCase());

export function duration(seconds) {
  if (seconds > 0 && seconds < 0.9995) return `${Number((1000 * seconds).toPrecision(2))} ms`;
  return seconds < 100 ? `${Math.round(seconds)} s` : `${Number((seconds / 60).toFixed(seconds < 600 ? 1 : 0))} min`;
}

export const date = (time, parts = { dateStyle: "medium" }) =>
  new Date(time).toLocaleString("en-GB", { timeZone: "UTC", ...parts });

export function ago(time) {
  const seconds = (Date.now() - new Date(time)) / 1000;
  const [unit, length] = AGES.find(([, length]) => seconds >= length) ?? [];
  return unit ? `${plural(Math.floor(seconds / length), unit)} ago` : "just now";
}

function titleName(attributes) {
  const texts = Object.keys(attributes).filter((name) => typeof attributes[name] === "string");
  return TITLE_NAMES.map((pattern) => texts.find((name) => pattern.test(name))).find(Boolean);
}

export const titleOf = (id, attributes = {}) => attributes[titleName(attributes)] || id;

/** A filter that an item with these attributes meets, as an example of the syntax. */
export function exampleFilter(attributes = {}) {
  const usable = Object.entries(attributes).filter(
    ([name, value]) => /^[a-z_]\w*$/i.test(name) && name !== titleName(attributes) && String(value).length > 0,
  );
  const clause = ([name, value]) => {
    if (Array.isArray(value)) return `${JSON.stringify(value[0])} in ${name}`;
    if (typeof value === "boolean") return value ? name : `not ${name}`;
    return `${name} ${typeof value === "number" ? ">=" : "=="} ${JSON.stringify(value)}`;
  };
  return usable.slice(0, 2).map(clause).join(" and ");
}

/** A few attributes other than the title, in a line: words first, then named numbers and flags. */
export function detailsOf(attributes = {}) {
  const title = titleName(attributes);
  const rest = Object.entries(attributes).filter(([name, value]) => name !== title && value !== false);
  const texts = rest.filter(([, value]) => typeof value === "string" || Array.isArray(value));
  const others = rest.filter((entry) => !texts.includes(entry));
  return [
    ...texts.map(([, value]) => [value].flat().join(", ")),
    ...others.filter(([, value]) => value !== true).map(([name, value]) => `${name} ${value}`),
    ...others.filter(([, value]) => value === true).map(([name]) => name),
  ]
    .slice(0, 4)
    .join(" · ");
}
