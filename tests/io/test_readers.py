"""One small scene, as other tools save it."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from memot_jax.core import limits
from memot_jax.core.errors import InputError, InputWarning
from memot_jax.io.detection_files import DetectionFile
from memot_jax.io.discovery import find_source, find_sources
from memot_jax.io.footage import Footage
from memot_jax.io.read_options import ReadOptions
from memot_jax.io.readers import delimited, records
from memot_jax.io.sequences import Sequence
from memot_jax.io.tables import IGNORED_REGION, TableFile
from tests.videos import write_video

pytestmark = pytest.mark.filterwarnings("error::memot_jax.core.errors.InputWarning")

WIDTH, HEIGHT = 320, 240
SCENE = pd.DataFrame(
    [
        row
        for n in range(1, 7)
        for row in [
            (n, 1, 40.5 + 4 * n, 50, 20, 60, 0.875, 1, "person"),
            (n, 2, 240 - 6 * n, 160, 60, 30, 0.5, 3, "car"),
        ]
    ],
    columns=["frame", "id", "left", "top", "width", "height", "score", "class", "name"],
).eval("x1 = left\ny1 = top\nx2 = left + width\ny2 = top + height\ncx = left + width / 2\ncy = top + height / 2")
CORNERS = ["x1", "y1", "x2", "y2"]
MOT = SCENE[["frame", "id", "left", "top", "width", "height", "score", "class"]]
NAMED = SCENE[["frame", "id", *CORNERS, "score", "class"]]
CENTRES = SCENE[["frame", "id", "cx", "cy", "width", "height", "score", "class"]]


def assert_is_the_scene(table, ids=True, scores=True, classes=True):
    assert table.frames.tolist() == SCENE["frame"].tolist()
    assert_allclose(table.boxes, SCENE[CORNERS], atol=1e-6)
    assert not ids or table.ids.tolist() == SCENE["id"].tolist()
    assert not scores or table.scores.tolist() == SCENE["score"].tolist()
    assert not classes or table.classes.tolist() == SCENE["class"].tolist()


def names_of(file):
    return [file.class_names[class_id] for class_id in file.table.classes.tolist()]


def csv(table, **options):
    return table.to_csv(**{"index": False} | options)


def titled(table, titles):
    return csv(table, header=titles.split(","))


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="yard.csv", detections=False, **options):
        (tmp_path / name).write_text(text)
        return TableFile.read(tmp_path / name, detections=detections, options=ReadOptions(**options))

    return read_text


SAME_TABLES = {
    "pandas with its index": NAMED.to_csv(),
    "pandas twice": NAMED.assign(**{"Unnamed: 0": range(12)}).to_csv(),
    "numbered columns": csv(pd.DataFrame(MOT.to_numpy())),
    "numbered columns and an index": pd.DataFrame(MOT.to_numpy()).to_csv(),
    "R's own titles": titled(MOT, "V1,V2,V3,V4,V5,V6,V7,V8"),
    "R's write.table": NAMED.rename(index=str).to_csv(sep=" ", index_label=False, quoting=2),
    "R's write.csv2": NAMED.rename(index=str).to_csv(sep=";", decimal=",", quoting=2),
    "NumPy's savetxt": "# " + csv(NAMED, sep=" ", float_format="%.18e"),
    "Excel's hint": "sep=;\n" + csv(NAMED, sep=";", decimal=","),
    "a last column with no title": csv(NAMED[:0]) + csv(NAMED.assign(extra=7), header=False),
    "appended with headers": csv(NAMED[:6]) + csv(NAMED[6:]),
    "a row for an empty frame": csv(NAMED) + "7,,,,,,,\n",
    "percentages": csv(NAMED.assign(score=[f"{100 * score}%" for score in SCENE["score"]])),
    "notes with delimiters": csv(NAMED.assign(note='Gate 2, north; "old"')),
    "a prefix": titled(NAMED, "Frame No,track_id,box_x1,box_y1,box_x2,box_y2,prob,label"),
    "units": titled(MOT, "frame,id,X (px),Y (px),W (px),H (px),det_score,category"),
    "corners from 0": titled(NAMED, "frame,id,x0,y0,x1,y1,scores,cls"),
    "centres": titled(CENTRES, "frame,id,x_center,y_center,w,h,conf,class_id"),
    "an id that numbers the rows": csv(NAMED.assign(track_id=SCENE["id"], id=range(12))),
    "the image's size beside corners": csv(NAMED.assign(width=WIDTH, height=HEIGHT)),
    "the image's size beside the box's": titled(
        MOT.assign(a=WIDTH, b=HEIGHT), "frame,id,x,y,box_width,box_height,score,class,width,height"
    ),
    "words for ids": csv(NAMED.assign(id=SCENE["id"].map({1: "a7", 2: "b7"}))),
    "images for frames": csv(NAMED.assign(frame=[f"C:\\cam\\{n - 1:04}.jpg" for n in SCENE["frame"]])),
    "JSON lines": NAMED.to_json(orient="records", lines=True),
    **{f"JSON {way}": NAMED.to_json(orient=way, indent=1) for way in ("records", "columns", "split", "table", "index")},
    "JSON lists": json.dumps(NAMED.to_dict("list")),
    "JSON boxes in frames": json.dumps(
        [
            {
                "frame": frame,
                "id": 99,
                "objects": [
                    {
                        "id": row["id"],
                        "box": {name: row[name] for name in CORNERS},
                        "conf": row["score"],
                        "cls": row["class"],
                    }
                    for row in rows.to_dict("records")
                ],
            }
            for frame, rows in NAMED.groupby("frame")
        ]
    ),
}


@pytest.mark.parametrize("text", SAME_TABLES.values(), ids=SAME_TABLES)
@pytest.mark.parametrize("batch_characters", [10**6, 400])
def test_a_table_with_named_columns_reads_as_the_scene(read, monkeypatch, text, batch_characters):
    monkeypatch.setattr(delimited, "_BATCH_CHARACTERS", batch_characters)
    monkeypatch.setattr(records, "_BATCH_CHARACTERS", batch_characters)
    assert_is_the_scene(read(text).table)


LISTED_BOXES = NAMED.drop(columns=CORNERS).assign(bbox=SCENE[CORNERS].to_numpy().tolist()).to_json(orient="records")
AMBIGUOUS_TABLES = {
    "corners": (csv(NAMED, header=False), "row 1: columns 5 and 6 hold a corner.*format xyxy", {"format": "xyxy"}),
    "a list": (LISTED_BOXES, "record 1: bbox does not say.*format xyxy", {"format": "xyxy"}),
    "other words": (titled(MOT, "Bild,Nr,links,oben,B,H,Wert,Art"), "row 1: .*format mot", {"format": "mot"}),
    "two cameras": (csv(NAMED.assign(camera=SCENE["id"])), "row 3: .*second video.*--no-checks", {"checks": False}),
    "an untitled column": (
        csv(NAMED[:0]) + csv(NAMED[::2].assign(extra=7), header=False),
        "row 2: .*one column more.*--no-checks",
        None,
    ),
    "row names with no quotes": (NAMED.to_csv(index_label=False), "row 2: .*row names", None),
    "an index with no header": (MOT.to_csv(header=False), "row 1: column 1 only counts the rows", None),
    "thousands": ("1;1;980;50;20;60\n2;1;1.004;50;20;60\n", "row 2: .*may stand for 1044", None),
    "both marks": ("1;1;980;50;20;60;0,9\n2;1;1.004;50;20;60;0,9\n", "row 1: .*different decimal marks", None),
    "no ids": (csv(NAMED.assign(id=-1)), "row 2: .*detections cannot serve", None),
    "a slip among numbers": (csv(NAMED).replace("\n6,2", "\n6,z"), "row 13: column 2 is 'z'", None),
    "cut short": (NAMED.to_json(orient="records")[:-1], "record 13: .*cut short", None),
    "UTF-16": (csv(NAMED).encode("utf-16-le").decode(), "row 1: not UTF-8", None),
    "no records": ("[[1, 2]]", "row 1", None),
}


@pytest.mark.parametrize(("text", "message", "options"), AMBIGUOUS_TABLES.values(), ids=AMBIGUOUS_TABLES)
def test_a_table_that_could_be_misread_is_refused_with_the_option_that_settles_it(read, text, message, options):
    with pytest.raises(InputError, match=f"yard.csv, {message}"):
        read(text)
    if options:
        assert_is_the_scene(read(text, **options).table)


@pytest.mark.parametrize("text", [csv(CENTRES, header=False), titled(CENTRES, "frame,id,x,y,w,h,score,class")])
def test_the_option_says_that_boxes_are_given_by_their_centres(read, text):
    assert_is_the_scene(read(text, format="cxcywh").table)


def test_a_header_holds_whatever_the_option_says(read):
    assert_is_the_scene(read(csv(MOT), format="cxcywh").table)


def test_detections_are_refused_if_an_unknown_column_looks_like_their_scores(read):
    text = csv(NAMED.rename(columns={"score": "p"}))
    with pytest.raises(InputError, match=r"row 1: .*'p' may hold the scores"):
        read(text, detections=True)
    assert set(read(text, detections=True, checks=False).table.scores) == {1}


def test_a_row_far_down_is_named_by_its_line_with_empty_ones_counted(read, monkeypatch):
    monkeypatch.setattr(delimited, "_BATCH_CHARACTERS", 100)
    with pytest.raises(InputError, match="row 27: column 3 is 'x'"):
        read(csv(NAMED).replace("\n", "\n\n") + "7,1,x,0,5,5,1,1\n")


@pytest.mark.parametrize("sink_name", ["CSVSink", "JSONSink"])
def test_supervisions_sinks_are_read_without_their_unconfirmed_boxes(tmp_path, sink_name):
    import supervision as sv

    path = tmp_path / f"yard.{sink_name[:-4].lower()}"
    with getattr(sv, sink_name)(str(path)) as sink:
        for frame, rows in SCENE.groupby("frame"):
            rows = pd.concat([rows, rows.assign(id=-1)])
            detections = sv.Detections(
                rows[CORNERS].to_numpy(),
                confidence=rows["score"].to_numpy(),
                class_id=rows["class"].to_numpy(),
                tracker_id=rows["id"].to_numpy(),
                data={"class_name": rows["name"].to_numpy(str)},
            )
            sink.append(detections, {"frame_index": frame})
    with pytest.warns(InputWarning, match="12 such are left out"):
        file = TableFile.read(path)
    assert_is_the_scene(file.table)
    assert file.class_names == {1: "person", 3: "car"}
    assert file.labels().classes.tolist().count(IGNORED_REGION) == 12
    assert len(DetectionFile.read(path).table) == 24


def test_names_serve_as_classes_and_take_the_ids_of_the_sequence(read, tmp_path):
    file = read(csv(NAMED.assign(**{"class": SCENE["name"]})))
    assert (names_of(file), file.has_class_ids) == (SCENE["name"].tolist(), False)
    footage = Footage(class_names=["Pedestrian", "bicycle", "CAR"])
    assert_is_the_scene(TableFile.read(file.path, footage=footage).table)
    assert file.with_classes_of({5: "person"}).table.classes[:2].tolist() == [5, 6]


def test_ids_that_count_anew_in_each_class_are_two_tracks(read):
    with pytest.warns(InputWarning, match="count anew in each class"):
        assert read(csv(MOT.assign(id=7))).table.ids[:4].tolist() == [7, 1007, 7, 1007]


def test_one_id_whose_class_changes_stays_one_track(read):
    assert read(csv(MOT.assign(**{"class": range(12)}))).table.ids.tolist() == SCENE["id"].tolist()


def test_only_results_have_lost_boxes_though_labels_have_a_visibility_of_0(read):
    assert not read("1,1,0,0,5,5,1,1,0\n2,1,0,0,5,5,1,1,1\n").table.lost.any()
    assert read("1,1,0,0,5,5,1,1,0,-1\n2,1,0,0,5,5,1,1,-1,-1\n").table.lost.tolist() == [True, False]


def test_another_tools_time_is_not_taken_for_seconds(read):
    assert read(csv(NAMED.assign(time=40 * SCENE["frame"]))).fps is None
    assert read(csv(NAMED.assign(seconds=0.04 * SCENE["frame"]))).fps == 25


@pytest.mark.parametrize("delimiter", [" ", ","])
def test_kittis_frames_count_from_0_even_if_the_first_is_empty(read, delimiter):
    text = (
        "4 -1 DontCare -1 -1 -10 250 30 280 70 -1000 -1000 -1000 -10 -1 -1 -1\n"
        "4 0 Pedestrian 1 2 -1.6 44.5 50 64.5 110 1.7 0.6 0.9 2.5 1.7 20.5 -1.5\n"
        "4 1 Person 0 0 -1.6 10 20 30 40 1.2 0.6 0.9 2.5 1.7 20.5 -1.5\n"
    )
    file = read(text.replace(" ", delimiter))
    assert (file.table.frames.tolist(), file.table.boxes[0].tolist()) == ([5, 5], [44.5, 50, 64.5, 110])
    assert names_of(file) == ["Pedestrian", "Person_sitting"]
    assert not file.table.lost.any()
    assert file.extra_columns["truncated"].tolist() == [1, 0]
    assert file.ignored_regions.boxes.tolist() == [[250, 30, 280, 70]]


def test_visdrones_labels_are_known_by_their_name_or_the_option(read):
    text = "1,0,200,10,110,100,0,0,0,0\n1,0,0,0,9,9,1,11,0,0\n1,5,40,50,20,60,1,4,0,2\n"
    with pytest.raises(InputError, match=r"row 1: .*--input-format visdrone"):
        read(text)
    for file in read(text, format="visdrone"), read(text, "uav0000013_00000_v.txt"):
        assert (names_of(file), file.table.visibility.tolist(), len(file.ignored_regions)) == (["car"], [1], 2)


def write_yolo(folder, name, columns=("score",)):
    """Writes the scene's files, where `name` gives the stem of a frame's."""
    folder.mkdir(exist_ok=True)
    fractions = SCENE.eval(f"cx = cx / {WIDTH}\ncy = cy / {HEIGHT}\nw = width / {WIDTH}\nh = height / {HEIGHT}")
    for frame, rows in fractions.groupby("frame"):
        text = csv(rows[["class", "cx", "cy", "w", "h", *columns]], sep=" ", header=False)
        (folder / f"{name(frame)}.txt").write_text(text)
    return folder


@pytest.mark.parametrize("columns", [(), ("score",), ("id",), ("score", "id")], ids=str)
def test_yolo_files_are_matched_to_images_by_name(tmp_path, columns):
    folder = write_yolo(tmp_path / "labels", lambda frame: f"img{5 * frame}", columns)
    (folder / "classes.txt").write_text("bus\nperson\nbicycle\ncar\n")
    (tmp_path / "frames").mkdir()
    for frame in range(1, 8):
        Image.new("RGB", (WIDTH, HEIGHT)).save(tmp_path / "frames" / f"img{5 * frame}.png")
    source = find_source(tmp_path / "frames", detections=folder)
    assert_is_the_scene(source.detections.table, ids=False, scores="score" in columns)
    assert names_of(source.detections) == SCENE["name"].tolist()
    if "id" in columns:
        assert_is_the_scene(source.read(folder).table, scores="score" in columns)

    (folder / "img10.txt").write_text("\n1 44 50 20 60\n")
    with pytest.raises(InputError, match=r"img10\.txt, row 2: "):
        source.read(folder)
    (folder / "img11.txt").write_text("")
    with pytest.raises(InputError, match="img11 is named after no image"):
        source.read(folder)


def test_yolo_files_of_several_videos_in_one_folder_go_to_their_own(tmp_path):
    (tmp_path / "videos").mkdir()
    for name, first in ("door", 1), ("door_2", 0):
        write_video(tmp_path / "videos" / f"{name}.mp4", np.arange(6) / 10, (WIDTH, HEIGHT))
        folder = write_yolo(tmp_path / "labels", lambda frame: f"{name}_{frame - 1 + first}")  # noqa: B023
    sources = find_sources(tmp_path / "videos", detections=folder)
    assert len(sources) == 2
    for source in sources:
        assert_is_the_scene(source.detections.table, ids=False)
    with pytest.raises(InputError, match="not frames of one video"):
        find_source(folder)


def test_yolo_files_with_no_frames_stay_fractions(tmp_path):
    table = find_source(write_yolo(tmp_path / "labels", str)).detections.table
    assert_allclose(table.boxes * [WIDTH, HEIGHT, WIDTH, HEIGHT], SCENE[CORNERS])


def box_tag(row, attributes, content=""):
    return f'<box xtl="{row.x1}" ytl="{row.y1}" xbr="{row.x2}" ybr="{row.y2}" {attributes}>{content}</box>\n'


def cvat_for_video():
    tracks = []
    for (track_id, name), rows in SCENE.groupby(["id", "name"]):
        boxes = [box_tag(row, f'frame="{row.frame - 1}" outside="0" occluded="0"') for row in rows.itertuples()]
        end = box_tag(rows.iloc[-1], 'frame="6" outside="1" occluded="0"')
        tracks.append(f'<track id="{track_id}" label="{name}">{"".join(boxes)}{end}</track>')
    return f"<annotations><version>1.1</version><meta><task><id>9</id></task></meta>{''.join(tracks)}</annotations>"


def cvat_for_images():
    images = []
    for frame, rows in SCENE.groupby("frame"):
        attribute = '<attribute name="track_id">{}</attribute>'.format
        boxes = [box_tag(row, f'label="{row.name}"', attribute(row.id)) for row in rows.itertuples()]
        images.append(f'<image id="{frame - 1}" name="{frame}.jpg">{"".join(boxes)}</image>')
    return f"<annotations>{''.join(images)}</annotations>"


def coco():
    annotations = [
        {
            "image_id": 100 + row["frame"],
            "category_id": row["class"],
            "bbox": [row[name] for name in ("left", "top", "width", "height")],
            "attributes": {"track_id": row["id"]},
        }
        for row in MOT.to_dict("records")
    ]
    images = [{"id": 101 + index, "file_name": f"frame_{index:06}.PNG"} for index in range(6)]
    categories = [{"id": 1, "name": "person"}, {"id": 3, "name": "car"}]
    return json.dumps({"images": images, "categories": categories, "annotations": annotations})


EXPORTS = {
    "MOT": {"gt/gt.txt": csv(MOT.assign(score=1, visibility=1.0), header=False), "gt/labels.txt": "person\nbus\ncar"},
    "for video": {"annotations.xml": cvat_for_video()},
    "for images": {"annotations.xml": cvat_for_images()},
    "COCO": {"annotations/instances_default.json": coco()},
}


@pytest.mark.parametrize("members", EXPORTS.values(), ids=EXPORTS)
@pytest.mark.parametrize("within", ["", "task/"])
def test_cvats_exports_are_read_packed_or_unpacked(tmp_path, members, within):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        for name, text in members.items():
            archive.writestr(within + name, text)
            archive.writestr(f"__MACOSX/{name}", "\0")
        archive.extractall(tmp_path / "export")
    for path in tmp_path / "export.zip", tmp_path / "export":
        file = TableFile.read(path)
        assert_is_the_scene(file.table, scores=False, classes=False)
        assert names_of(file) == SCENE["name"].tolist()


def test_a_box_that_cvat_has_turned_is_read_as_the_upright_one_around_it(read):
    box = '<box frame="0" xtl="10" ytl="20" xbr="50" ybr="30" rotation="90"/>'
    file = read(f'<annotations><track id="0" label="car">{box}</track></annotations>')
    assert_allclose(file.table.boxes, [[25, 5, 35, 45]])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.zip", "PK", "not a readable zip"),
        ("a.xml", cvat_for_video()[:-20], "not valid XML"),
        ("a.xml", "<annotation/>", "not CVAT's XML"),
        ("a.json", "[[1, 2]]", "record 1: expected a record"),
        ("a.xlsx", "PK", "save it as CSV"),
    ],
    ids=range(5),
)
def test_a_file_that_is_not_what_its_name_says_is_refused(read, name, text, message):
    with pytest.raises(InputError, match=message):
        read(text, name)


def test_a_table_past_the_limit_is_refused_by_its_unpacked_size(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("gt/gt.txt", "\n" * 10_001)
    monkeypatch.setattr(limits, "MAX_TABLE_BYTES", 10_000)
    with pytest.raises(InputError, match="and the limit is"):
        TableFile.read(tmp_path / "a.zip")


def test_scores_of_only_0_and_1_count_as_none_except_in_labels(tmp_path):
    path = tmp_path / "det.txt"
    path.write_text("1,-1,0,0,5,5,0\n1,-1,9,9,5,5,1\n")
    with pytest.warns(InputWarning, match="every score is 0 or 1"):
        assert DetectionFile.read(path).table.scores.tolist() == [1, 1]
    assert DetectionFile.read(path, options=ReadOptions(checks=False)).table.scores.tolist() == [0, 1]
    path.write_text("1,1,0,0,5,5,0\n1,2,9,9,5,5,1\n")
    assert DetectionFile.read(path).table.scores.tolist() == [0, 1]


@pytest.mark.parametrize(
    "text",
    [
        "[sequence]\nframerate=12.5\nseqlength=9",
        "FrameRate = 12,5\nseqLength: 9",
        "[S]\nframe_rate=12.5 ; PAL\nseq_length=9",
    ],
)
def test_a_seqinfo_as_people_type_it_keeps_its_rate_and_length(tmp_path, text):
    (tmp_path / "seqinfo.ini").write_text(text)
    sequence = Sequence.from_folder(tmp_path)
    assert (sequence.fps, sequence.length) == (12.5, 9)
