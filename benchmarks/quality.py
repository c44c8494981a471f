"""Our algorithms at their defaults beside each peer at the best of a small grid, on folders of splits.

Figures are in percent. A peer's time is that of its best fit alone; ours includes any search for settings.
"""

from benchmarks.contenders import best_of, described, parser_for, print_header, print_row, run_ours, run_peer
from benchmarks.logs import read_log
from benchmarks.splits import Split

FIGURES = ("hr10", "ndcg10", "recall20", "seconds")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--algorithms", nargs="*", default=["hybrid"], help="ours; hybrid by default")
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=(methods := ["slim", "ease", "rp3beta", "itemknn", "bm25", "ials", "bpr"]),
        default=methods,
        help="all by default, none if given alone",
    )
    parser.add_argument("--sasrec-minutes", type=float, help="also train RecTools' SASRec on splits with times")
    arguments = parser.parse_args()

    print_header("Split", "Method", "Settings", "HR@10", "nDCG@10", "Recall@20", "Seconds to fit")
    for folder in arguments.folders:
        split, log, peers = Split(folder), read_log(folder), {}
        if arguments.peers:
            peers |= run_peer(arguments.peers_python, "libraries", folder, *arguments.peers)
        if arguments.sasrec_minutes and log.timed:
            peers |= run_peer(arguments.peers_python, "sasrec", folder, f"--minutes={arguments.sasrec_minutes}")
        for algorithm in arguments.algorithms:
            run = run_ours(algorithm, {}, log, split)
            print_row([folder.name, f"transrec `{algorithm}`", "defaults", *map(run.get, FIGURES)])
        for peer, runs in peers.items():
            run = best_of(runs)
            settings = run.get("settings") or {"epoch": run["epoch"]}
            print_row([folder.name, peer, described(settings), *map(run.get, FIGURES)])


if __name__ == "__main__":
    main()
