from dercast import Estimate, Turns
from dercast.correction.edits import apply_edits
from dercast.correction.planning import plan_edits
from dercast.correction.reassignment import reassign_speakers
from dercast.error_models.base import SpeakerChange
from dercast.estimation.faults import find_faults
from dercast.estimation.results import TurnWithRisk


def build_turn(start, end, speaker, suggestion=None, probability=None, text=None):
    return TurnWithRisk(start, end, speaker, probability or 0.0, text, suggestion, probability)


def build_estimate(turns, changes=()):
    faults, total = find_faults(turns, changes, None), sum(turn.end - turn.start for turn in turns)
    return Estimate("call", "vendor", "ok", total=total, turns=tuple(turns), faults=faults)


def correct_turns(turns, changes=(), later_suggestions=(), **options):
    """Return the kinds of the faults and of the changes, and the corrected turns.

    `later_suggestions` maps a start time to the speaker that the passes after the first suggest.
    """

    def estimate_turns(current):
        suggestions = dict(later_suggestions)
        return build_estimate([build_turn(*t[:3], *suggestions.get(t.start, ())) for t in current])

    estimate = build_estimate(turns, changes)
    assert Estimate.from_dict(estimate.to_dict()) == estimate
    original = Turns.from_tuples((*turn[:3], turn.text) for turn in turns)
    plan = plan_edits(original, reassign_speakers(estimate, estimate_turns, **options))
    kinds = [fault.kind for fault in estimate.faults], [change.kind for change in plan.changes]
    return *kinds, apply_edits(original, plan.edits).to_turns()


def test_a_later_pass_can_revert_a_split():
    turns = [build_turn(0, 8, "A", text="aa bb cc dd"), build_turn(9, 20, "B")]
    assert correct_turns(turns, [SpeakerChange(0, 4, 8, "B", 0.9)], {4: ("A", 0.9)})[1] == []


def test_a_marginal_suggestion_is_applied_only_if_much_is_wrong():
    turns = [build_turn(0, 40, "A"), build_turn(40, 41, "A", "B", 0.55), build_turn(41, 80, "B")]
    assert correct_turns(turns)[1] == []
    assert correct_turns([*turns, build_turn(80, 90, "A", "B", 0.9)])[1] == ["relabel", "relabel"]


def test_only_confident_suggestions_are_applied():
    turns = [build_turn(0, 9, "A"), build_turn(9, 10, "A", "B", 0.8), build_turn(10, 11, "A", "B", 0.3)]
    turns.append(build_turn(11, 20, "B"))
    assert correct_turns(turns)[2].speakers == ("A", "B", "A", "B")
    assert correct_turns(turns, min_probability=0.9)[1] == []


def test_two_labels_of_one_person_are_merged_with_their_short_turns():
    turns = [build_turn(0, 20, "A"), build_turn(20, 29, "B", "A", 0.9), build_turn(29, 30, "B")]
    faults, changes, corrected = correct_turns(turns)
    assert (faults, changes, corrected.speakers) == (["same_speaker"], ["merge"], ("A", "A", "A"))


def test_labels_that_suggest_each_other_are_merged_once():
    turns = [build_turn(0, 5, "A", "B", 0.85), build_turn(5, 9, "B", "A", 0.9)]
    assert correct_turns(turns)[2].speakers == ("A", "A")


def test_a_second_voice_gets_one_new_label_in_the_style_of_the_others():
    turns = [build_turn(0, 20, "S1"), *(build_turn(t, t + 4, "S1", "new_speaker_1", 0.9) for t in (20, 30))]
    faults, _, corrected = correct_turns(turns)
    assert (faults, corrected.speakers) == (["mixed_speakers"], ("S1", "S2", "S2"))


def test_a_change_of_speaker_splits_the_turn_and_its_text():
    turns = [build_turn(0, 8, "A", text="aa bb cc dd"), build_turn(9, 20, "B")]
    faults, changes, corrected = correct_turns(turns, [SpeakerChange(0, 2.2, 5.9, "B", 0.9)])
    assert (faults, changes) == (["speaker_change"], ["split"])
    assert list(corrected)[:3] == [(0, 2.2, "A", "aa"), (2.2, 5.9, "B", "bb cc"), (5.9, 8, "A", "dd")]


def test_a_part_without_a_word_is_not_split_off():
    turns = [build_turn(0, 8, "A", text="Yes"), build_turn(9, 20, "B")]
    assert correct_turns(turns, [SpeakerChange(0, 7, 8, "B", 0.9)])[1] == []


def test_an_offset_hides_the_other_faults():
    [fault] = find_faults([build_turn(0, 5, "A", "B", 0.9), build_turn(5, 9, "B")], (), -2.0)
    assert fault[:2] == ("offset", "every turn is 2.0 s late")


def test_interpolated_words_are_split_between_sentences():
    turns = [build_turn(0, 4, "A", text="Is it ready? It is now."), build_turn(9, 20, "B")]
    corrected = correct_turns(turns, [SpeakerChange(0, 2.7, 4, "B", 0.9)])[2]
    assert corrected.texts[:2] == ("Is it ready?", "It is now.")
