"""Make chosen rows right, by the change of weights that disturbs the fit to all the rows least."""

import numpy as np

from pnw_hpc.backend import to_host
from pnw_hpc.fuzzy.batch import Firing, Matrix
from pnw_hpc.network.plain import margins, one_hot
from pnw_hpc.network.stack import Indices

ROUNDS = 30
MOST_DEMANDS = 1024
SLACK = 1e-7  # it keeps the weights finite where the rules cannot meet every demand


def mend(firing: Firing, weights: Matrix, hessian: Matrix, labels: Indices, leads: Matrix) -> Matrix:
    """Lift each row's logit above all others by its lead, or as many rows as can be. A lead of -inf asks nothing.

    A demand is one row against one rival label. Each round adds the unmet ones, and solves for all in dual form.
    """
    from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular
    from scipy.optimize import nnls

    outputs, factor = weights.shape[1], cho_factor(hessian)
    own, start = one_hot(labels, outputs), firing.logits(weights)
    demands = np.zeros((0, 2), np.int64)
    best, fewest, current, logits = weights, (len(labels) + 1, 0), weights, start
    for _ in range(ROUNDS):
        lead = margins(logits, labels)
        short = np.flatnonzero(lead < leads / 2)
        if (failures := (int((lead[short] <= 0).sum()), len(short))) < fewest:
            best, fewest = current, failures
        short = short[lead[short].argsort(kind="stable")][: MOST_DEMANDS - len(demands)]
        rivals = np.where(own[short], -np.inf, logits[short]).argmax(axis=1)
        more = np.unique(np.concatenate([demands, np.stack([short, rivals], axis=1)]), axis=0)
        if len(more) == len(demands):
            break
        places = more[:, 0]
        signals = to_host(firing.inputs.on_device(firing.rows[places], firing.rules.fire))  # (m, 1 + h)
        pushes = own[places].astype(np.float64) - one_hot(more[:, 1], outputs)  # (m, K)
        moves = cho_solve(factor, signals.T)
        gram = (signals @ moves) * (pushes @ pushes.T)
        root = cholesky(gram + SLACK * gram.diagonal().max() * np.eye(len(more)))
        missing = leads[places] - (start[places] * pushes).sum(axis=1)
        forces, _ = nnls(root, solve_triangular(root, missing, trans="T"), maxiter=100 * len(more))
        current, demands = weights + moves @ (forces[:, None] * pushes), more
        if len(demands) > MOST_DEMANDS // 2:
            demands = demands[forces > 0]
        logits = firing.logits(current)
    return best
