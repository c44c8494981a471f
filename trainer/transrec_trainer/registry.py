"""Every algorithm by name. Each is imported on first use, as torch and Numba are slow to load."""

from collections.abc import Mapping
from difflib import get_close_matches
from pkgutil import resolve_name

from pydantic import ValidationError

from transrec.core.errors import InvalidInput
from transrec_trainer.algorithm import Algorithm

ALGORITHMS = {
    "hybrid": "hybrid.algorithm:Hybrid",
    "transrec": "neural.transrec.algorithm:TransRec",
    "transrec-paper": "neural.transrec_paper:TransRecPaper",
    "cml": "neural.cml:CML",
    "bpr": "neural.bpr:BPR",
    "gmf": "neural.neumf:GMF",
    "mlp": "neural.neumf:MLP",
    "neumf": "neural.neumf:NeuMF",
    "fism": "neural.fism:FISM",
    "biased-mf": "linear.biased_mf:BiasedMF",
    "itemknn": "linear.itemknn:ItemKNN",
    "slim": "linear.slim:SLIM",
    "sslim": "linear.sslim:SSLIM",
    "hoslim": "linear.hoslim:HOSLIM",
    "glslim": "linear.glslim:GLSLIM",
    "ease": "linear.ease:EASE",
    "rp3beta": "linear.rp3beta:RP3beta",
    "popular": "popular:Popular",
}


def algorithm_class(name: str) -> type[Algorithm]:
    if name not in ALGORITHMS:
        raise InvalidInput(f"algorithm: there is no {name!r}. Choose from {', '.join(ALGORITHMS)}.")
    return resolve_name(f"transrec_trainer.{ALGORITHMS[name]}")


def create(name: str, settings: Mapping[str, object] | None = None) -> Algorithm:
    """The algorithm with those settings, which may be text as typed after --set."""
    kind = algorithm_class(name)
    try:
        return kind.model_validate(settings or {})
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] != "extra_forbidden":
            raise InvalidInput(f"{name} {key or 'settings'}: {problem['msg']}.") from None
        choices = get_close_matches(key, kind.model_fields) or kind.model_fields
        raise InvalidInput(f"{name} has no setting {key!r}. Try {', '.join(choices)}.") from None
