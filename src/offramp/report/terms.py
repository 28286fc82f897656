"""The page's own words and signs, each explained in every part of the page that uses it."""

import re

# The term, the pattern that finds it, and its meaning.
_TERMS = [
    ("★", "★", "the recommendation."),
    ("reference", r"\breference\b", "the model that the promise is counted from, in FP32."),
    (
        "agreement",
        r"\bagreement\b",
        "the share of answers that equal the reference's, as there are no labels.",
    ),
    ("agreement in 5", r"\bagreement in 5\b", "the reference's answer is among the five likeliest."),
    (
        "level",
        r"\blevels?\b|→",
        "a net, or the first part of one, that can answer. An unsure one passes the image on.",
    ),
    ("scout", r"\bscout", "a small net of its own, which tries before the model."),
    ("exit", r"/exit\d|\bexits?\b", "a place inside a model where it can answer early."),
    ("head", r"\bheads?\b", "the small classifier at an exit."),
    ("/fp32", r"/fp32\b", "a level that stays in float among INT8 ones."),
    ("cascade, static", r"\bcascade\b(?!\.)|\bstatic\b", "a plan with several levels, and with one."),
    (
        "λ",
        "λ",
        "a search's weight on errors against cost. Near 1 it gives careful plans, and near 0 cheap ones.",
    ),
    (
        "changed",
        r"\bchanged %",
        "the share of answers that differ from the reference's, for better or worse.",
    ),
    ("emulated", r"\bemulated\b", "timed under an emulator, which says nothing of a board's speed."),
    ("Pareto", r"\bPareto\b", "no other plan shown is both cheaper and better."),
    ("p95", r"\bp95\b", "95% of images take less time."),
    ("EDP", r"\bEDP\b", "energy × delay of an image, in mJ·ms. Lower is better."),
    ("FoM", r"\bFoM\b", "Figure of Merit: right answers a joule. Higher is better."),
    ("MMACs", r"\bMMACs\b", "millions of multiply-accumulates an image."),
    ("GP-UCB", r"\bGP-UCB\b", "Bayesian optimisation, here of a plan's thresholds."),
]


def terms_in(html: str) -> list[tuple[str, str]]:
    text = re.sub("<[^>]*>", " ", html)
    return [(term, meaning) for term, pattern, meaning in _TERMS if re.search(pattern, text)]
