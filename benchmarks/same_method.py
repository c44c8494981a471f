"""Each method that irspack or implicit has too: the peer at the best of a small grid, and ours.

Ours runs twice: once at the peer's best settings, and once at its defaults, which include a search on held-out
training events. The peer's grid is charged for its fits alone, and our search for its scoring too. Time decay is off
in both. Pairs are nDCG@10 in percent and seconds to fit.
"""

from functools import cache

from benchmarks.contenders import Run, best_of, described, parser_for, print_header, print_row, run_ours, run_peer
from benchmarks.logs import read_log
from benchmarks.splits import Split
from transrec.synthetic import generate_shop
from transrec_trainer.algorithm import Training
from transrec_trainer.registry import create

NO_DECAY = {"slim": {"half_life_days": 0}}
AS_THE_PEER = {
    "slim": NO_DECAY["slim"] | {"damping": 0},
    "ease": {"damping": 0},
    "rp3beta": {"by_candidate": True},
    "itemknn": {"similarity": "cosine", "normalise_users": False, "normalise_items": False},
    "bpr": None,  # trained by another optimiser, so the peer's settings mean nothing to it
}


@cache
def load_compiled_code(method: str) -> None:
    """So that a fit is not charged for it, as the peers are not for their imports."""
    create(method).fit(generate_shop(users=50, items=30, events=500).interactions(), Training())


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--methods", nargs="+", choices=AS_THE_PEER, default=list(AS_THE_PEER))
    parser.add_argument("--cpu-time", action="store_true", help="report CPU seconds, for a machine that is not idle")
    arguments = parser.parse_args()
    clock = "cpu_seconds" if arguments.cpu_time else "seconds"

    def pair(run: Run, seconds: float | None = None) -> str:
        return f"{run['ndcg10']:.2f} in {seconds or run[clock]:.2f} s"

    print_header("Split", "Peer", "Its best", "Peer", "Ours, same settings", "Speed-up", "Peer, grid", "Ours, defaults")
    for folder in arguments.folders:
        split, log, by_default = Split(folder), read_log(folder), {}
        for peer, runs in run_peer(arguments.peers_python, "libraries", folder, *arguments.methods).items():
            best = best_of(runs)
            method = best["method"]
            load_compiled_code(method)
            if method not in by_default:
                by_default[method] = run_ours(method, NO_DECAY.get(method, {}), log, split)
            fixed = AS_THE_PEER[method]
            same = by_default[method] if fixed is None else run_ours(method, fixed | best["settings"], log, split)
            alike = [described(best["settings"]), pair(best), pair(same), f"{best[clock] / same[clock]:.1f}×"]
            print_row(
                [folder.name, peer, *alike, pair(best, sum(run[clock] for run in runs)), pair(by_default[method])]
            )


if __name__ == "__main__":
    main()
