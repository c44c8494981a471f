"""The error of biased-mf at its defaults on a random tenth of a data set's ratings, beside predicting their mean."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.contenders import print_header, print_row
from benchmarks.logs import read_log
from transrec.core.profile import Profile
from transrec.core.trends import Trends
from transrec_trainer.algorithm import Training
from transrec_trainer.registry import create


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="each with a train.parquet and a test.parquet to join")
    print_header("Data", "RMSE", "MAE", "RMSE of the mean")
    for folder in parser.parse_args().folders:
        log = read_log(folder, whole=True)
        held = (np.random.default_rng(0).random(len(log)) < 0.1) & ~np.isnan(log.ratings)
        train, test, trends = log[~held], log[held], Trends.empty(log.n_items)
        scorer = create("biased-mf").fit(train, Training())
        predicted = [
            scorer.score(scorer.encode(Profile(train.history(user), trends)), test.history(user).items)
            for user in np.unique(test.users)
        ]
        errors, of_mean = np.concatenate(predicted) - test.ratings, np.nanmean(train.ratings) - test.ratings
        figures = np.sqrt(np.mean(errors**2)), np.abs(errors).mean(), np.sqrt(np.mean(of_mean**2))
        print_row([folder.name, *(f"{figure:.3f}" for figure in figures)])


if __name__ == "__main__":
    main()
