from benchsuite.render.early_rank import RankedProgress
from benchsuite_registry.services.scoring import ranking_with_run
from tests.support.bundles import bundle, case, parsed


def test_the_rank_comes_with_the_first_figure_and_again_when_more_cases_have_one(reference, capsys):
    now = [0.0]
    progress = RankedProgress(lambda run: ranking_with_run(reference.reader(), run), lambda: now[0])
    first, second = case("resnet18-infer", 0.02, wobble=[1]), case(seconds=2.0, wobble=[1])

    def said(seconds, *cases):
        now[0] = seconds
        progress.measured(lambda: parsed(bundle(*cases)))
        return capsys.readouterr().err

    early = said(10, first)
    assert early.startswith("So far: This machine's CPU is number ")
    assert said(12, first, second) == "" and said(40, first) == ""
    later = said(41, first, second)
    assert later.startswith("So far: ") and later != early
