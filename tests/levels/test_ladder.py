from offramp.levels.ladder import Probe, is_outdone, ladder


def probes(net, *found):
    return [Probe(f"{net}{side}", net, share, error) for side, share, error in found]


SMALL = probes("small", (64, 0.03, 0.6), (96, 0.06, 0.46), (128, 0.1, 0.36), (160, 0.16, 0.34))
COPIES = probes("copy", (96, 0.2, 0.38), (128, 0.33, 0.3), (160, 0.5, 0.29))


def names(found, model_error=0.2, most=4):
    return [rung.name for rung in ladder(found, model_error, most)]


def test_each_net_gets_the_smallest_size_past_which_more_pixels_gain_little_and_the_cheapest_a_front():
    other = probes("other", (96, 0.12, 0.45), (128, 0.21, 0.35), (160, 0.33, 0.34))
    assert names(SMALL + COPIES + other) == ["small96", "small128", "other128", "copy128"]


def test_the_most_accurate_net_is_kept_where_there_is_no_room_for_all():
    other = probes("other", (128, 0.21, 0.35))
    assert names(SMALL + COPIES + other, most=3) == ["small96", "small128", "copy128"]


def test_an_easy_task_gets_the_smallest_size():
    assert names(probes("small", (64, 0.03, 0.02), (128, 0.1, 0.019)), 0.01, most=1) == ["small64"]


def test_a_net_that_a_cheaper_one_clearly_beats_is_not_trained():
    assert not any("copy" in name for name in names(SMALL + probes("copy", (96, 0.2, 0.55))))


def test_a_net_near_chance_is_not_trained():
    assert names(probes("small", (64, 0.03, 0.9))) == []


def test_copies_alone_fill_the_ladder():
    assert names(COPIES) == ["copy96", "copy128", "copy160"]


def test_a_net_is_not_probed_if_one_with_far_less_work_is_near_the_model():
    near, weak = Probe("near", "a", 0.05, 0.12), Probe("weak", "b", 0.01, 0.3)
    assert is_outdone(0.3, [weak, near], 0.1)
    assert not is_outdone(0.15, [weak, near], 0.1)
    assert not is_outdone(0.3, [weak], 0.1)
