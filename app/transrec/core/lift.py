"""The report of an A/B test. The user is the unit throughout, as one user's events are not independent."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Literal, NamedTuple

from pydantic import BaseModel

from transrec.core.experiments import Arm, Totals
from transrec.core.metrics import CONFIDENCE, Interval

Counting = Literal["credited", "all"]

MIN_CONVERTED = 10
"""With fewer users than this who convert in an arm, the normal approximation is not to be trusted."""
SPLIT_ALARM = 0.001


class ArmReport(BaseModel, frozen=True, use_attribute_docstrings=True):
    name: str
    users: int
    """Those who were shown a list."""
    lists: int
    events: int
    rate: float
    """The share of its users with at least one event that counts."""
    value: float
    """The `value` of those events, for each user."""
    rate_lift: Interval | None
    """Over the first arm: 0.1 is 10% more. Null for the first arm, and until there is enough to go on."""
    value_lift: Interval | None


class Report(BaseModel, frozen=True, use_attribute_docstrings=True):
    event_type: str
    counting: Counting
    """Events `credited` to a list, or `all` of a user's events since their first list."""
    arms: list[ArmReport]
    warnings: list[str]


class _Mean(NamedTuple):
    value: float
    variance: float  # of the mean itself


def report(arms: Sequence[Arm], totals: Sequence[Totals], event_type: str, counting: Counting) -> Report:
    """The 95% holds for all arms together (Bonferroni), so more arms give no more false alarms."""
    z = NormalDist().inv_cdf(1 - (1 - CONFIDENCE) / (2 * (len(arms) - 1)))
    rates = [_mean(arm.converted, arm.converted, arm.users) for arm in totals]
    values = [_mean(arm.value, arm.value_squared, arm.users) for arm in totals]
    enough = [arm.converted >= MIN_CONVERTED for arm in totals]
    compared = [place > 0 and enough[0] and enough[place] for place in range(len(arms))]
    reports = [
        ArmReport(
            name=arm.name,
            users=total.users,
            lists=total.lists,
            events=total.events,
            rate=rate.value,
            value=value.value,
            rate_lift=_lift(rate, rates[0], z) if compare else None,
            value_lift=_lift(value, values[0], z) if compare else None,
        )
        for arm, total, rate, value, compare in zip(arms, totals, rates, values, compared, strict=True)
    ]
    warnings = []
    if _split_is_off(arms, totals):
        warnings.append(
            "The split is off: the arms' numbers of users are too far from their weights to be chance. Some lists "
            "are not being recorded or requested, so do not trust the lift."
        )
    if not all(enough):
        warnings.append(f"A lift needs {MIN_CONVERTED} users with a {event_type!r} event in each arm.")
    return Report(event_type=event_type, counting=counting, arms=reports, warnings=warnings)


def _mean(total: float, total_of_squares: float, users: int) -> _Mean:
    mean = total / max(users, 1)
    return _Mean(mean, max(total_of_squares / max(users, 1) - mean**2, 0) / max(users - 1, 1))


def _lift(arm: _Mean, first: _Mean, z: float) -> Interval | None:
    """The delta method on the log of the ratio."""
    if arm.value <= 0 or first.value <= 0:
        return None
    ratio, spread = arm.value / first.value, z * math.hypot(*(mean.variance**0.5 / mean.value for mean in (arm, first)))
    if spread > 20 or not math.isfinite(ratio):  # gains and losses all but cancel
        return None
    return Interval(mean=ratio - 1, low=ratio * math.exp(-spread) - 1, high=ratio * math.exp(spread) - 1)


def _split_is_off(arms: Sequence[Arm], totals: Sequence[Totals]) -> bool:
    from scipy.special import chdtrc  # slow to import

    users, weight = sum(total.users for total in totals), sum(arm.weight for arm in arms)
    expected = [users * arm.weight / weight for arm in arms]
    if min(expected) < 5:
        return False
    statistic = sum((total.users - count) ** 2 / count for total, count in zip(totals, expected, strict=True))
    return bool(chdtrc(len(arms) - 1, statistic) < SPLIT_ALARM)
