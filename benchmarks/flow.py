"""The strongest peer on large tables: a neural spline flow. It needs torch and zuko."""

import copy
import time

import numpy as np
lazy import torch
lazy import zuko

SECONDS = 100  # Of CPU time for training.
BATCH = 512


def fit_flow(train):
    """Fit five spline transforms to asinh of the columns, and return the log density function.

    The rate falls linearly to zero over the allowed time; a tenth of the rows picks the epoch.
    """
    torch.manual_seed(0)
    torch.set_num_threads(1)
    rows = torch.as_tensor(np.arcsinh(train), dtype=torch.float32)
    check, rows = rows[: len(rows) // 10], rows[len(rows) // 10 :]
    flow = zuko.flows.NSF(train.shape[1], transforms=5, hidden_features=(128, 128))
    optimiser = torch.optim.Adam(flow.parameters())
    best, kept, start = -np.inf, None, time.process_time()
    while (left := 1 - (time.process_time() - start) / SECONDS) > 0:
        optimiser.param_groups[0]["lr"] = 3e-3 * left
        for batch in torch.randperm(len(rows)).split(BATCH):
            optimiser.zero_grad()
            (-flow().log_prob(rows[batch]).mean()).backward()
            torch.nn.utils.clip_grad_norm_(flow.parameters(), 5.0)
            optimiser.step()
        with torch.no_grad():
            value = flow().log_prob(check).mean().item()
        if value > best:
            best, kept = value, copy.deepcopy(flow)

    def score(X):
        with torch.no_grad():
            logs = kept().log_prob(torch.as_tensor(np.arcsinh(X), dtype=torch.float32))
        return logs.numpy() - np.log1p(X**2).sum(axis=1) / 2

    return score
