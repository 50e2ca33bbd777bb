"""Regions that nobody labelled, in gt/ignore.txt."""

import numpy as np

from data_pipelines.boxes.clips import BoxClips
from data_pipelines.boxes.config import BoxDataConfig, Group
from data_pipelines.boxes.recordings import read_recordings


def write_sequence(folder, **files):
    for name, text in files.items():
        path = folder / ("det" if name == "det" else "gt") / f"{name}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return folder


def test_only_unmatched_results_that_are_mostly_in_a_region_of_their_frame_are_dropped(tmp_path, memot):
    labels = "1,1,110,110,20,20,1,1,1\n2,1,110,110,20,20,1,1,1\n"
    sequence = write_sequence(tmp_path / "road", gt=labels, ignore="1,-1,100,100,100,100\n1,-1,900,0,10,10\n")
    results = [
        "1,1,110,110,20,20",  # inside, but matched
        "1,2,150,150,20,20",  # inside
        "1,3,189,150,20,20",  # 55% inside
        "1,4,150,190,20,20",  # half inside: a false positive
        "1,5,0,0,400,400",  # it contains the region: a false positive
        "2,2,150,150,20,20",  # this frame has no region: a false positive
    ]
    (tmp_path / "road.txt").write_text("\n".join(results))
    scores = memot("evaluate", sequence, tmp_path / "road.txt", "--json")["combined"]
    assert (scores["CLR_TP"], scores["CLR_FP"], scores["CLR_FN"]) == (1, 3, 1)
    assert "ignore.txt" in memot("evaluate", sequence, tmp_path / "road.txt")

    (sequence / "gt/ignore.txt").write_text("")
    assert memot("evaluate", sequence, tmp_path / "road.txt", "--json")["combined"]["CLR_FP"] == 5

    (sequence / "gt/ignore.txt").write_text("1,-1,0,0,5,5\n2,-1,0,zero,5,5\n")
    assert "ignore.txt, row 2" in memot("evaluate", sequence, tmp_path / "road.txt", fails=True)


def test_training_sees_no_false_positive_in_an_ignored_region(tmp_path):
    frames = range(1, 41)
    write_sequence(
        tmp_path / "road",
        gt="".join(f"{frame},1,110,110,40,40,1,1,1\n" for frame in frames),
        det="".join(f"{frame},-1,{x},110,40,40,0.9\n" for frame in frames for x in (110, 200, 700)),
        ignore="".join(f"{frame},-1,100,100,200,100\n" for frame in frames),
    )
    config = BoxDataConfig(root=str(tmp_path), groups=(Group(simulated=0),), invented=0)
    clips = BoxClips(read_recordings(config), config, feature_size=0, real_features=False)
    counts = []
    for seed in range(20):
        clip = clips.clip(8, np.random.default_rng(seed))
        assert clip["truth"].shape[1] == 1
        counts.append(clip["boxes"].any(axis=-1).sum(axis=1).max())
    assert max(counts) == 2  # the labelled object, and the false positive outside the region
