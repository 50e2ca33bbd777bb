"""Ordinary scenes that the shipped models must get right, with their default settings."""

import numpy as np
import pytest

from memot_jax import Detections
from tests.scenes import PEDESTRIANS, Mover, Shot, assert_one_id_each, film, ids_by_mover, track

pytestmark = pytest.mark.parametrize("model", ["mmtt-plus", "mmtt-open"])


@pytest.mark.parametrize("fps", [5, 10, 15, 25])
@pytest.mark.parametrize("pause", [1.5, 2.5, 4])
def test_someone_who_comes_in_at_a_door_does_not_get_the_id_of_who_went_out(model, fps, pause):
    people = []
    for index, height in enumerate([150, 128, 165, 140, 156, 135]):
        start = index * (3 + pause)
        position, velocity = [((300, 400), (110, 0)), ((630, 400), (-110, 0))][index % 2]
        people.append(Mover(position, velocity, (0.38 * height, height), start, start + 3))
    shots = film(people, 6 * (3 + pause), fps)
    assert_one_id_each(shots, track(shots, fps, model=model))


@pytest.mark.parametrize("fps", [5, 10, 15, 25])
@pytest.mark.parametrize("seconds", [2, 2.5, 4])
def test_a_car_does_not_get_the_id_of_one_that_has_just_left_in_the_other_lane(model, fps, seconds, request):
    if (model, fps, seconds) == ("mmtt-open", 5, 2):
        request.applymarker(pytest.mark.xfail(strict=True, reason="at nearly a length a frame, it joins the cars"))
    cars = []
    for index in range(6):
        start = index * (seconds + 0.8)
        position, direction = [((90, 620), 1), ((1830, 560), -1)][index % 2]
        cars.append(Mover(position, (direction * 1740 / seconds, 0), (210, 90), start, start + seconds))
    shots = film(cars, 6 * (seconds + 0.8), fps)
    assert_one_id_each(shots, track(shots, fps, model=model))


@pytest.mark.parametrize("fps", [10, 25, 60])
@pytest.mark.parametrize(("score", "speed"), [(0.37, 0), (0.4, -30), (0.45, -30), (0.55, -30), (0.72, -30)])
def test_a_steady_newcomer_gets_an_id_although_the_others_score_higher(model, fps, score, speed):
    shots = film([*PEDESTRIANS, Mover((1500, 900), (speed, 0), start=2, score=score)], 6, fps)
    assert_one_id_each(shots, track(shots, fps, model=model))


def test_re_id_features_that_are_only_noise_do_little_harm(model):
    rng = np.random.default_rng(0)
    people = [Mover(rng.uniform((0, 300), (900, 600)), rng.normal(0, (45, 8))) for _ in range(14)]
    shots = []
    for detections, movers in film(people, 15, fps=10, jitter=0.03):
        kept = rng.random(len(movers)) > 0.1
        shots.append(Shot(Detections(detections.boxes[kept], detections.scores[kept]), movers[kept]))
    with_noise = [
        Shot(Detections(**detections.arrays(), features=rng.normal(size=(len(movers), 64))), movers)
        for detections, movers in shots
    ]

    def switches(shots):
        histories = ids_by_mover(shots, track(shots, fps=10, model=model)).values()
        return sum(np.count_nonzero(np.diff([each for each in ids if each])) for ids in histories)

    assert switches(with_noise) <= 1.5 * switches(shots) + 4
