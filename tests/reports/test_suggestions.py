from dercast import Estimate
from dercast.estimation.results import Fault, TurnWithRisk
from dercast.reports.terminal.estimates import format_estimates

ESTIMATE = Estimate(
    "call",
    "vendor",
    "ok",
    duration=20.0,
    total=20.0,
    der=0.3,
    turns=(TurnWithRisk(0, 5, "A", 0.9, "Hello", "<b>B", 0.82), TurnWithRisk(5, 20, "<b>B", 0.1, "Hi")),
    faults=(
        Fault("same_speaker", "A and <b>B are probably one person", 0.82, "A", "<b>B"),
        Fault("speaker_change", "a turn changes speaker", 0.7, "<b>B", "C", 1, 15.0, 20.0),
    ),
)


def test_the_terminal_shows_suggestions_and_faults():
    text = format_estimates([ESTIMATE])
    assert "<b>B (82%)" in text
    assert "- A and <b>B are probably one person (82%)\n- a turn changes speaker (70%)" in text


def test_the_page_shows_suggestions_and_faults_as_text(open_report):
    page = open_report([ESTIMATE])
    assert page.locator(".suggestion").all_inner_texts() == ["Suggested speaker: <b>B (82%)"]
    assert page.get_by_text("A and <b>B are probably one person (82%)").is_visible()
    page.get_by_role("button", name="Speaker changes (1)").click()
    assert page.get_by_text("<b>B → C").is_visible()
