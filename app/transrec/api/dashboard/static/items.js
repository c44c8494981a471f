// Items' attributes, for their titles.

import { get } from "./api.js";

const AT_ONCE = 20; // ids may be long, and a URL may not

/** A map from each id to its attributes. */
export async function attributesOf(ids) {
  const distinct = [...new Set(ids)];
  const batches = Map.groupBy(distinct, (_, place) => Math.floor(place / AT_ONCE));
  const found = await Promise.all([...batches.values()].map((id) => get("dashboard/items", { id })));
  return new Map(found.flat().map(({ id, attributes }) => [id, attributes]));
}
