"""Add routing decisions to the results of `estimate`. They are derived, so another rule estimates nothing."""

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from dercast.estimation.result_file import SavedEstimate
from dercast.estimation.results import RoutingDecision
from dercast.estimation.routing_policy import Decision, RoutingEstimate, RoutingPolicy


def add_decisions(policy: RoutingPolicy, results: Sequence[SavedEstimate]) -> list[SavedEstimate]:
    """Apply `policy` to one recording's results. Without a rule, saved decisions are removed."""
    if policy.needs_ranking:
        return list(results)
    return [
        _set_decision(result, policy.decide(RoutingEstimate.from_estimate(result)))
        if policy.has_rule and result.status != "error"
        else replace(result, decision=None)
        for result in results
    ]


def add_ranked_decisions(
    policy: RoutingPolicy, recordings: Iterable[list[SavedEstimate]]
) -> Iterator[list[SavedEstimate]]:
    """Consume every recording's results, then yield them with decisions. Each hypothesis has a budget."""
    estimates: defaultdict[str | None, list[RoutingEstimate]] = defaultdict(list)
    recording_count = 0
    with tempfile.TemporaryFile() as spool:
        for results in recordings:
            pickle.dump(results, spool)
            recording_count += 1
            for result in results:
                if result.status != "error":
                    estimates[result.hypothesis].append(RoutingEstimate.from_estimate(result))
        decisions = {name: policy.decide_all(values) for name, values in estimates.items()}
        spool.seek(0)
        for _ in range(recording_count):
            yield [
                result
                if result.status == "error"
                else _set_decision(result, next(decisions[result.hypothesis]))
                for result in pickle.load(spool)
            ]


def _set_decision(result: SavedEstimate, decision: Decision) -> SavedEstimate:
    return replace(result, decision=RoutingDecision(decision.escalated, decision.reason))
