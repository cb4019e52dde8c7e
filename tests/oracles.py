"""Slow, obvious twins of the product's answers, written from the definitions with SciPy alone."""

import itertools

import numpy as np
import pandas as pd
from scipy import integrate, special, stats

import linzoo as lz

G_RULES = [
    "n",
    "bric",
    2.5,
    lz.ZellnerSiow(),
    lz.HyperG(3),
    lz.HyperGN(3.5),
    lz.Robust(),
    lz.EmpiricalBayes(),
]
LINEAR_MODELS = [lz.SemiConjugate, lz.GPrior, lz.SpikeSlab, lz.NormalPrior]
OXYGEN = "uptake ~ aerobic*age"
HOFF = {"g": "n", "nu0": 1, "shrink_intercept": True}


def base_table(n=50, seed=0):
    """Three standard normal predictors, and y = 1 + 2 x1 + noise."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n, 3)), columns=["x1", "x2", "x3"])
    return table.assign(y=1 + 2 * table.x1 + rng.normal(size=n))


def g_nodes(rule, n, k, flat, f_statistic):
    """Values of g and their prior masses: a fine Simpson rule in log g, or one point."""
    if isinstance(rule, lz.EmpiricalBayes):
        return np.array([max(f_statistic - 1, 0.0)]), np.ones(1)
    if not isinstance(rule, lz.ZellnerSiow | lz.HyperG | lz.HyperGN | lz.Robust):
        return np.array([float(rule)]), np.ones(1)
    t = np.linspace(-35, 85, 2401)
    g, masses = np.exp(t), np.exp(t) * (t[1] - t[0]) * _SIMPSON
    if isinstance(rule, lz.ZellnerSiow):
        return g, masses * stats.invgamma.pdf(g, 0.5, scale=n / 2)
    if isinstance(rule, lz.HyperG):
        return g, masses * (rule.a - 2) / 2 * (1 + g) ** (-rule.a / 2)
    if isinstance(rule, lz.HyperGN):
        return g, masses * (rule.a - 2) / (2 * n) * (1 + g / n) ** (-rule.a / 2)
    u = special.expit(t - 25)
    return (n + 1) / max(k + flat, 1) / u**2 - 1, u * (1 - u) * (t[1] - t[0]) * _SIMPSON


_SIMPSON = np.r_[1, np.tile([4, 2], 1200)[:-1], 1] / 3


def residual(columns, target):
    q = np.linalg.qr(columns)[0]
    return target - q @ (q.T @ target)


def g_prior_model(F, S, y, w, rule, nu0=0, sigma0_sq=None):
    """Log evidence, E[beta], E[beta^2] and E[sigma2], for flat columns F and g-prior columns S."""
    root = np.sqrt(w)
    F, S, y = F * root[:, None], S * root[:, None], y * root
    (n, flat), k = F.shape, S.shape[1]
    m, S0, y0 = n - flat, residual(F, S), residual(F, y)
    rss, total = np.sum(residual(S0, y0) ** 2), y0 @ y0
    g, mass = g_nodes(rule, n, k, flat, (total - rss) / max(k, 1) / (rss / (m - k)))
    prior_ss = nu0 * (sigma0_sq or rss / (m - k))
    s, ss = g / (1 + g), prior_ss + rss + (total - rss) / (1 + g)
    logs = -k / 2 * np.log1p(g) - (nu0 + m) / 2 * np.log(ss)
    with np.errstate(divide="ignore"):
        logs += np.log(mass)
    log_integral = special.logsumexp(logs)
    constant = special.gammaln((nu0 + m) / 2) - m / 2 * np.log(np.pi) + np.log(w).sum() / 2
    constant -= np.linalg.slogdet(F.T @ F)[1] / 2
    constant += nu0 / 2 * np.log(prior_ss) - special.gammaln(nu0 / 2) if nu0 else 0
    weights, sigma2 = special.softmax(logs), ss / (nu0 + m - 2)
    S_inverse, F_inverse = np.linalg.pinv(S0, rcond=0), np.linalg.pinv(F)
    slope = np.vstack([-F_inverse @ S @ S_inverse, S_inverse])
    mean = np.r_[F_inverse @ y, np.zeros(k)] + s[:, None] * (slope @ y0)
    variance = np.r_[(F_inverse**2).sum(axis=1), np.zeros(k)] + s[:, None] * (slope**2).sum(axis=1)
    second = weights @ (mean**2 + sigma2[:, None] * variance)
    return log_integral + constant, weights @ mean, second, weights @ sigma2


def refit_every_subset(
    X, y, w, terms, parents, log_prior, *, flat, always=(), cap=np.inf, **priors
):
    """Model averaging by a plain refit of each admissible subset of terms (lists of columns)."""
    models, logs, prior_logs, means, seconds, noises = [], [], [], [], [], []
    for z in itertools.product([0, 1], repeat=len(terms)):
        selected = [j for term, present in zip(terms, z, strict=True) if present for j in term]
        slab = [*always, *selected]
        used = X[:, [*flat, *slab]]
        orphan = any(z[t] and not all(z[p] for p in parents[t]) for t in range(len(z)))
        if orphan or len(selected) > cap or len(y) - used.shape[1] < 2:
            continue
        if (
            used.size
            and np.linalg.matrix_rank(used / np.linalg.norm(used, axis=0), 1e-12) < used.shape[1]
        ):
            continue
        evidence, mean, second, noise = g_prior_model(X[:, list(flat)], X[:, slab], y, w, **priors)
        spread = np.eye(X.shape[1])[[*flat, *slab]]
        models.append(z), logs.append(evidence), prior_logs.append(log_prior(np.array(z)))
        means.append(mean @ spread), seconds.append(second @ spread), noises.append(noise)
    joint = np.add(logs, prior_logs)
    probability, models = special.softmax(joint), np.array(models)
    mean = probability @ np.array(means)
    return {
        "inclusion": probability @ models,
        "prior": special.softmax(prior_logs) @ models,
        "log_evidence": special.logsumexp(joint) - special.logsumexp(prior_logs),
        "sizes": np.bincount(models.sum(axis=1), probability),
        "best": np.sort(probability)[::-1],
        "mean": mean,
        "sd": np.sqrt(np.maximum(probability @ np.array(seconds) - mean**2, 0)),
        "sigma2": probability @ noises,
    }


def semi_conjugate_model(X, y, mean, covariance, nu0, sigma0_sq):
    """Log evidence, E[beta], sd[beta] and E[sigma2], from the n x n marginal of y."""
    values, vectors = np.linalg.eigh(X @ covariance @ X.T)
    rotated, gain = vectors.T @ (y - X @ mean), covariance @ X.T @ vectors
    t = np.log(sigma0_sq) + np.linspace(-12, 30, 4001)
    variances = np.maximum(values, 0) + np.exp(t)[:, None]
    logs = stats.norm.logpdf(rotated, scale=np.sqrt(variances)).sum(axis=1) + t
    logs += stats.invgamma.logpdf(np.exp(t), nu0 / 2, scale=nu0 * sigma0_sq / 2)
    weights = special.softmax(logs)
    given = mean + (rotated / variances) @ gain.T
    spread = np.diag(covariance) - (1 / variances) @ (gain**2).T
    centre = weights @ given
    evidence = logs.max() + np.log(integrate.simpson(np.exp(logs - logs.max()), x=t))
    return (
        evidence,
        centre,
        np.sqrt(weights @ (spread + (given - centre) ** 2)),
        weights @ np.exp(t),
    )


def matrix(table, *names):
    return np.column_stack([np.ones(len(table)), *(table.eval(name) for name in names)])
