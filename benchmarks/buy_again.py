"""Lists with include_seen, beside each user's own most-bought items.

    python -m benchmarks.buy_again SPLIT

The last days of train.parquet are held out, as test.parquet holds no repeat purchases. A user asks at their first
held-out event, and hopes for anything that they buy in those days, new to them or not.
"""

from collections import Counter, defaultdict
from datetime import timedelta

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.embedded import parser_for, trained
from benchmarks.splits import GAINS
from transrec.serving.requests import ListOptions


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--days", type=int, default=14)
    arguments = parser.parse_args()
    events = pq.read_table(arguments.split / "train.parquet").sort_by("timestamp")
    held = pc.field("timestamp") > pc.max(events["timestamp"]).as_py() - timedelta(days=arguments.days)
    training, bought, wanted, asked_at = events.filter(~held), defaultdict(Counter), defaultdict(set), {}
    for event in reversed(training.to_pylist()):  # newest first, so that ties go to the more recent
        bought[event["user_id"]][event["item_id"]] += 1
    for event in events.filter(held).to_pylist():
        if event["user_id"] in bought:
            wanted[event["user_id"]].add(event["item_id"])
            asked_at.setdefault(event["user_id"], event["timestamp"])
    popular = [item for item, _ in Counter(training["item_id"].to_pylist()).most_common(10)]

    def most_bought(user: str) -> list[str]:
        return list(dict.fromkeys([item for item, _ in bought[user].most_common(10)] + popular))[:10]

    with trained(training, arguments) as lists:
        methods = {
            f"{arguments.algorithm}, include_seen": lambda user: lists.of(
                user, ListOptions(include_seen=True, at=asked_at[user])
            ),
            "The user's most-bought items": most_bought,
        }
        print(f"| {len(wanted):,} users | HR@10 | nDCG@10 |\n| --- | --- | --- |")
        gained = []
        for name, list_of in methods.items():
            hits = np.array([[item in items for item in list_of(user)] for user, items in wanted.items()])
            gained.append(100 * hits @ GAINS / [sum(GAINS[: len(items)]) for items in wanted.values()])
            print(f"| {name} | {100 * hits.any(axis=1).mean():.1f} | {gained[-1].mean():.1f} |")
    lead = gained[0] - gained[1]
    print(f"| Difference, 95% | | {lead.mean():+.1f} ± {1.96 * lead.std() / len(lead) ** 0.5:.1f} |")


if __name__ == "__main__":
    main()
