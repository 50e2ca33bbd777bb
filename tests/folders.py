"""Small data sets on disk, laid out as their publishers do."""

from PIL import Image


def write_sequence(folder, labels=None, frames=6, size=(48, 32), images=True):
    """Frame n is a flat grey of level 20 n."""
    (folder / "img1").mkdir(parents=True)
    (folder / "seqinfo.ini").write_text(f"[Sequence]\nimDir=img1\nframeRate=25\nseqLength={frames}\n")
    for number in range(1, frames + 1) if images else ():
        Image.new("RGB", size, (20 * number,) * 3).save(folder / "img1" / f"{number:06d}.jpg")
    if labels is not None:
        (folder / "gt").mkdir()
        (folder / "gt" / "gt.txt").write_text(labels)
    return folder


def walker(frames=6, identity=1, mark=1, class_id=1, top=4, visibility=1):
    """The label rows of an object that moves right by two pixels a frame."""
    return "".join(f"{n},{identity},{2 * n},{top},8,12,{mark},{class_id},{visibility}\n" for n in range(1, frames + 1))


def write_detected(folder, frames=30, images=False):
    """A sequence of two walkers, with their own boxes as det/det.txt: the first one's rows, then the second's."""
    write_sequence(folder, walker(frames) + walker(frames, identity=2, top=18), frames, images=images)
    (folder / "det").mkdir()
    rows = (f"{n},-1,{2 * n},{top},8,12,0.9,-1,-1,-1\n" for top in (4, 18) for n in range(1, frames + 1))
    (folder / "det" / "det.txt").write_text("".join(rows))
    return folder
