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


def walker(frames=6, identity=1, mark=1, kind=1, top=4, visibility=1):
    """The label rows of an object that moves right by two pixels a frame."""
    return "".join(f"{n},{identity},{2 * n},{top},8,12,{mark},{kind},{visibility}\n" for n in range(1, frames + 1))
