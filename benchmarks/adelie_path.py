"""Times adelie in its own environment. The arguments are as in peers.R, then a group's size."""

import os
import sys

import adelie
import numpy as np
from timing import fastest


def read(name, default=None):
    return np.fromfile(name) if os.path.exists(name) else default


def main(folder, ties, threads, group_size):
    os.chdir(folder)
    stop, status, weights, strata = map(read, ["time", "status", "weights", "strata"])
    start, X = read("start", 0 * stop), read("X").reshape(len(stop), -1, order="F")
    settings = {"alpha": read("l1_ratio")[0], "lmda_path": read("lams"), "n_threads": int(threads)}
    settings["groups"] = np.arange(0, X.shape[1], int(group_size))
    strata = None if strata is None else strata.astype(int)

    def fit():
        glm = adelie.glm.cox(start, stop, status, strata=strata, weights=weights, tie_method=ties)
        return adelie.grpnet(
            X, glm, intercept=False, early_exit=False, progress_bar=False, **settings
        )

    seconds, path = fastest(fit, int(threads))
    path.betas.toarray().tofile("betas")
    print(seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
