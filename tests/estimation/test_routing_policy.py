import pytest
from hypothesis import given
from hypothesis import strategies as st

from dercast import DercastError
from dercast.estimation.routing_policy import RoutingEstimate, RoutingPolicy


def build_estimate(confusion, duration=60.0, der=None, speech_fraction=1.0):
    return RoutingEstimate(duration, duration * speech_fraction, confusion if der is None else der, confusion)


def list_escalated(policy, estimates):
    return [decision.escalated for decision in policy.decide_all(estimates)]


def test_miss_is_escalated_only_by_the_rules_on_der():
    estimates = [build_estimate(0.01, der=0.6), build_estimate(0.15, der=0.2)]
    assert list_escalated(RoutingPolicy(by_confusion=True), estimates) == [False, True]
    assert list_escalated(RoutingPolicy(0.5, by_confusion=True), estimates) == [False, True]
    assert list_escalated(RoutingPolicy(escalate_confusion=0.1), estimates) == [False, True]
    for policy in RoutingPolicy(), RoutingPolicy(0.5), RoutingPolicy(escalate_above=0.3):
        assert list_escalated(policy, estimates) == [True, False]
    assert list_escalated(RoutingPolicy(None, 0.3, 0.1), estimates) == [True, True]


def test_reason_names_the_rates_and_the_limit():
    decision = RoutingPolicy(None, 0.3, 0.1).decide(build_estimate(0.15, der=0.2))
    assert decision.reason == "estimated DER 20.0%, confusion 15.0%; confusion is above the limit of 10.0%"
    assert "channels" in RoutingPolicy().decide(build_estimate(0.15)._replace(separate_channels=True)).reason


def test_budget_is_allocated_by_gain_for_each_second_of_audio():
    estimates = [build_estimate(0.3, speech_fraction=0.1), build_estimate(0.1)]
    assert list_escalated(RoutingPolicy(budget=0.5), estimates) == [False, True]
    estimates = [build_estimate(0.4, duration=600), build_estimate(0.1), build_estimate(0.2)]
    assert list_escalated(RoutingPolicy(budget=0.1), estimates) == [False, False, True]


def test_budget_goes_only_to_recordings_above_threshold():
    estimates = [
        build_estimate(0.2),
        build_estimate(0.05, der=0.5),
        build_estimate(0.1, der=0.5),
        RoutingEstimate(60),
    ]
    assert list_escalated(RoutingPolicy(0.25, 0.3, by_confusion=True), estimates) == [
        False,
        False,
        True,
        False,
    ]
    assert list_escalated(RoutingPolicy(0.99, escalate_above=0.3), estimates) == [False, True, True, False]


@given(st.lists(st.builds(build_estimate, st.floats(0, 1), st.floats(1, 9999))), st.floats(0, 0.999))
def test_budget_is_not_exceeded_and_no_skipped_recording_fits(estimates, budget):
    durations = [estimate.duration for estimate in estimates]
    pairs = list(zip(durations, list_escalated(RoutingPolicy(budget), estimates), strict=True))
    remaining_seconds = budget * sum(durations) - sum(duration for duration, escalated in pairs if escalated)
    assert remaining_seconds > -1e-3
    assert all(duration > remaining_seconds for duration, escalated in pairs if not escalated)


@pytest.mark.parametrize(
    ("name", "value"), [("budget", 50), ("escalate_above", 30), ("budget", float("nan"))]
)
def test_error_names_parameter_and_value(name, value):
    with pytest.raises(DercastError, match=f"`{name}` must be .* got {value}"):
        RoutingPolicy(**{name: value})
