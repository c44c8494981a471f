// Calls to the API, with the admin key. The key lasts as long as the tab.

export const setKey = (key) => sessionStorage.setItem("key", key);
export const hasKey = () => Boolean(sessionStorage.getItem("key"));

export class Problem extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

async function call(method, path, body) {
  const key = sessionStorage.getItem("key");
  if (!/^[!-~]+$/.test(key)) throw new Problem(401, "A key is made of ASCII letters, digits and punctuation.");
  const headers = { Authorization: `Bearer ${key}`, "Content-Type": "application/json" };
  const reply = await fetch(path, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Problem(0, "The server does not answer.");
  });
  const content = await (reply.headers.get("Content-Type")?.includes("json") ? reply.json() : reply.text());
  if (!reply.ok) throw new Problem(reply.status, content.detail ?? reply.statusText);
  return content;
}

/** A query string. An array repeats its name, and what is empty is left out. */
export function query(parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  const text = String(new URLSearchParams(pairs.filter(([, value]) => value)));
  return text && `?${text}`;
}

export const get = (path, parameters = {}) => call("GET", path + query(parameters));
export const post = (path, body) => call("POST", path, body);

/** For `.catch`: what does not exist is null. */
export function nullIfMissing(error) {
  if (error.status !== 404) throw error;
  return null;
}

/** Draw now, and again whenever the data changes, until the page is left. Returns a way to look at once. */
export async function follow(signal, seconds, load, draw) {
  let drawn;
  const look = async () => {
    const data = await load();
    dispatchEvent(new Event("connected"));
    if (signal.aborted || JSON.stringify(data) === drawn) return;
    drawn = JSON.stringify(data);
    draw(data);
  };
  const later = () =>
    setTimeout(() => {
      if (signal.aborted) return;
      if (document.hidden) later();
      else look().finally(later);
    }, 1000 * seconds);
  await look();
  later();
  return look;
}
