import json

import pytest

from helpers import SHARED, make, needs_shared
from steer_gym import SteerGymError
from steer_gym.scenario.recordings import read_recording

# frame, id, x, y at 10 frames a second. Person 3 has a single sample.
ROWS = [
    (0, 1, 0.5, 1.0),
    (10, 1, 1.5, 1.0),
    (10, 2, 4.0, -2.5),
    (20, 1, 2.5, 1.0),
    (20, 2, 4.0, -1.0),
    (20, 3, 7.0, 7.0),
]


def lines(template, rows=ROWS):
    return "".join(template.format(f=f, t=f / 10, p=p, x=x, y=y, cm=x * 100) + "\n" for f, p, x, y in rows)


def read(tmp_path, text, fps=None, encoding="utf-8"):
    path = tmp_path / "tracks.txt"
    path.write_bytes(text.encode(encoding))
    return read_recording(str(path), fps)


FRAMES = {
    "tabs": lines("{f}.0\t{p}.0\t{x}\t{y}"),
    "spaces": lines("  {f}   {p} {x}  {y} "),
    "commas": lines("{f}, {p}, {x}, {y},"),
    "decimal-commas": lines("{f};{p};{x};{y}").replace(".", ","),
    "decimal-commas-and-tabs": lines("{f}\t{p}\t{x}\t{y}").replace(".", ","),
    "crlf-bom": "\ufeff" + lines("{f} {p} {x} {y}\r"),
    "comments": "# by camera 2\n\n" + lines("{f} {p} {x} {y}\n% note\n"),
    "described": "# Columns: frame id x y\n" + lines("{f} {p} {x} {y}"),
    "title": "Plaza, 12 May\n" + lines("{f} {p} {x} {y}"),
    "unsorted-repeated": lines("{f} {p} {x} {y}", ROWS[::-1] + ROWS[:2]),
    "text-ids": lines("{f} ped{p} {x} {y}"),
    "obsmat": lines("   {f:e}   {p:e}   {x:e}   0.0e+00   {y:e}   1 0 1\r"),
    "ndjson": '{"scene": {"id": 0, "fps": 2.5}}\n' + lines('{{"track": {{"f": {f}, "p": {p}, "x": {x}, "y": {y}}}}}'),
    "header": "Y,Frame,X,ID\n" + lines("{y},{f},{x},{p}"),
    "commented-header": "# id frame x y\n" + lines("{p}\t{f}\t{x}\t{y}"),
    "ind": "recordingId,trackId,frame,trackLifetime,xCenter,yCenter\n" + lines("7,{p},{f},0,{x},{y}"),
    "vadere-frames": "timeStep pedestrianId x-PID1 y-PID1\n" + lines("{f} {p} {x} {y}"),
}
TIMES = {
    "juelich": "# framerate: 10 fps\n# PersID frame x/cm y/m z/cm\n" + lines("{p} {f} {cm} {y} 170"),
    "jupedsim": "#framerate: 10.00\n#X,Y,Z: the agents coordinates (in metres)\n\n#ID\tFR\tX\tY\tZ\tA\tB\n"
    + lines("{p}\t{f}\t{x}\t{y}\t0\t0.2\t0.2"),
    "rate-in-a-title": "Filmed at 10 fps on the plaza\n" + lines("{f} {p} {x} {y}"),
    "rate-among-remarks": "# The camera ran at 30 fps.\n# framerate: 10\n" + lines("{f} {p} {x} {y}"),
    "code-fence": "```csv\nt,id,x,y\n" + lines("{t},{p},{x},{y}") + "\n```\n",
    "row-of-dashes": "t,id,x,y\n-,-,-,-\n" + lines("{t},{p},{x},{y}"),
    "unit-in-a-comment": "# fps = 10\n# positions in cm\n" + lines("{f} {p} {x}e2 {y}e2"),
    "vadere": "pedestrianId simTime endTime-PID1 startX-PID1 startY-PID1\n" + lines("{p} {t} 9 {x} {y}"),
    "vissim": "$VISION\n* File: a\n$PEDESTRIAN:NO;SIMSEC;COORDCENTX;COORDCENTY\n" + lines("{p};{t};{x};{y}"),
    "common-names-first": "t,id,x,y,start_x\n" + lines("{t},{p},{x},{y},0"),
    "row-of-units": "t,id,x,y\n[ms],,cm,m\n" + lines("{f}00,{p},{cm},{y}"),
    "commented-units": "t id x y\n# ms - cm m\n" + lines("{f}00 {p} {cm} {y}"),
    "line-breaks": 'note,t,id,x,y,"more\nnotes"\n' + lines('"a\n\n# ""b""",{t},{p},{x},{y},"c\n9,9,9,9,9"'),
    "stray-quotes": "t,id,x,y,note\n" + lines('{t},{p},{x},{y},"tall'),
    "accents": "t,id,x,y\n" + lines("{t},Zo\u00e9{p},{x},{y}", ROWS[:3]) + lines("{t},Zoe\u0301{p},{x},{y}", ROWS[3:]),
    "numbers-in-a-title": "Survey 12 2024\nt,id,x,y\n" + lines("{t},{p},{x},{y}"),
    "plain": "time,id,x,y\n" + lines("{t},{p},{x},{y}"),
    "excel": "Survey 3;;;;\n;;;;\nID;Time (s);X;Y;Note\n" + lines('P {p};{t};{x};{y};"a; b"').replace(".", ","),
    "quoted": '"t","id","x","y"\n' + lines('"{t}","{p}","{x}","{y}"').replace(".", ","),
    "extra-columns": ",frame,time,track_id,x,y,vx\n" + lines("9,{f},{t},{p},{x},{y},"),
    "units": "time_ms,id,x [cm],y (m)\n" + lines("{f}00,{p},{cm},{y}"),
}


@pytest.mark.parametrize(
    ("text", "fps"), [*((t, 10) for t in FRAMES.values()), *((t, None) for t in TIMES.values())], ids=[*FRAMES, *TIMES]
)
def test_files_as_people_save_them_give_the_same_recording(tmp_path, text, fps):
    recording = read(tmp_path, text, fps)
    assert recording.person.tolist() == [0, 0, 0, 1, 1, 2] and recording.time.tolist() == [0, 1, 2, 1, 2, 2]
    assert recording.position.tolist() == [0.5 + 1j, 1.5 + 1j, 2.5 + 1j, 4 - 2.5j, 4 - 1j, 7 + 7j]
    assert (recording.people, recording.seconds, recording.median_speed, recording.most_at_once) == (3, 2, 1, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 1 0 0\n10 1 oops 0\n", "line 2: x is 'oops'"),
        ("0 1 0 0\n\n10 1 nan 0\n", "line 3: x is 'nan'"),
        ("0,1,0,0\n#DIV/0!,1,1,0\n", "line 2: frame is '#DIV/0!'"),
        ("# id frame x y z\n1 0 0 0\n", "line 1: this comment names 5 columns"),
        ("# who when x y\n1 0 0 0\n", "line 1: the header has no column named id"),
        ("Nr;Zeit;Ost;Nord\n1;1;0;0\n", "line 1: the header has no column.*Nr;Zeit.*accepted names.*x: x, pos_x"),
        ("# walker tick east north\n1 0 0 0\n", "line 1: the header has no column.*walker tick"),
        ("Nr Zeit Ost Nord\n1 1 0 0\n", "line 1: the header has no column"),
        ("Ped No\tSim Time\tEast\tNorth\n-\ts\tm\tm\n1\t1\t0\t0\n", "line 1: the header has no column"),
        ("# Nr,Zeit,Ost,Nord,Hoehe\n1,1,0,0,0\n", "line 1: the header has no column"),
        ("t,id,x,y\ns,,ft,ft\n0,1,0,0\n", "line 2: x is in 'ft'"),
        ("t id x y\ns m m\n0 1 0 0\n", "line 2: this row of units does not fit"),
        ("t,id,x (m),y\ns,,cm,m\n0,1,0,0\n", "line 2: this row of units has x in cm"),
        ('frame,id,x,y,note\n0,1,0,0,"a\nb"\n1,1,oops,0,\n', "line 4: x is 'oops'"),
        ("0 A nan nan\n10 A 1 1\n", "line 1: x is 'nan'"),
        ("0 1 0 0\n10 1 0\n", "line 2: expected 4 columns"),
        ("0 1 0 0\n0 1 5 5\n", "line 2: id 1 is in two places at once"),
        ("0 1 0 0 9\n", "line 1: without a header"),
        ("0 1 0.5\n10 1 1 1\n", "line 1: without a header"),
        ("0.4 1 0 0\n", "line 1: frame 0.4 is not whole"),
        ("0 1 2 3 4 5 6 7\n", "line 1: 8 columns mean ETH obsmat"),
        ("frame,id,x,y\n0,1,0,5,1,5\n", "line 2: expected 4 columns, but found 6"),
        ("frame;id;x;y\n0;1;1.234;0,5\n", "line 2: decimal points"),
        ("frame,x,y,z\n0,1,1,1\n", "line 1: the header has no column named id"),
        ("frame,id,x,x,y\n", "line 1: more than one column could be x"),
        ("frame,id,x (px),y (px)\n", "line 1: x is in 'px'"),
        ('{"track": {"f": 0}}\n', "line 1: expected a TrajNet"),
        ("frame,id,x,y\n", "no samples"),
        ("", "no samples"),
    ],
)
def test_what_is_broken_or_ambiguous_gets_its_line_number(tmp_path, text, message):
    with pytest.raises(SteerGymError, match=message):
        read(tmp_path, text, 10)


def test_frames_need_a_rate_and_an_implausible_speed_warns(tmp_path):
    with pytest.raises(SteerGymError, match=r"obstacles.fps.*25.*15"):
        read(tmp_path, FRAMES["tabs"])
    with pytest.warns(UserWarning, match=r"2.5 m/s is implausible.*fps = 25"):
        make("Replay", obstacles={"recording": tmp_path / "tracks.txt", "fps": 25})


def test_a_rate_that_contradicts_the_stated_one_is_refused(tmp_path):
    assert read(tmp_path, TIMES["juelich"], 10).seconds == 2
    with pytest.raises(SteerGymError, match="states 10 frames a second, but fps is 5"):
        read(tmp_path, TIMES["juelich"], 5)
    with pytest.raises(SteerGymError, match="states both 10 and 25"):
        read(tmp_path, "# 25 fps\n" + TIMES["juelich"])


def test_what_cannot_be_people_walking_is_refused(tmp_path):
    for text, fps, message in (
        (lines("{f} {p} {cm} {y}e2"), 10, "100 m/s is implausible.*metres"),
        ("t,id,x,y\n" + lines("{f}00,{p},{x},{y}"), None, r"0\.001 m/s is implausible.*seconds"),
        ("t,id,x,y\n" + lines("{f},{p},{x},{y}"), 10, "takes no fps.*name it frame"),
    ):
        with pytest.raises(SteerGymError, match=message):
            read(tmp_path, text, fps)


def test_nobody_is_invented_between_leaving_and_returning(tmp_path):
    walks = "t,id,x,y\n0,1,0,0\n1,1,1,0\n2,1,2,0\n100,1,2,6\n101,1,1,6\n104,1,-2,6\n"
    sparse = "0,2,0,9\n10,2,10,9\n20,2,20,9\n"
    with pytest.warns(UserWarning, match="id 1 is absent for 98 s before line 5"):
        first, last = read(tmp_path, walks + sparse).spans
    assert (first.tolist(), last.tolist()) == ([0, 0, 100], [2, 20, 104])


@needs_shared
@pytest.mark.parametrize(
    ("name", "fps", "people", "seconds", "speed", "most"),
    [
        ("biwi_eth.txt", 15, 360, 773, 1.47, 27),
        ("crowds_zara01.txt", 25, 148, 360, 1.15, 20),
        ("students001.txt", 25, 415, 177, 0.52, 75),
        ("seq_eth_obsmat.txt", 15, 360, 773, 1.47, 27),
        ("zara01_obsmat.txt", 25, 148, 360, 1.19, 20),
        ("crowds_zara01.ndjson", 25, 148, 360, 1.15, 20),
    ],
)
def test_real_files_give_their_known_figures(cli, name, fps, people, seconds, speed, most):
    path = SHARED / "data" / "pedestrians" / name
    found = json.loads(cli("inspect", path, "--fps", fps, "--json")[1])
    assert (found["people"], found["most_at_once"]) == (people, most)
    assert (found["seconds"], found["median_speed"]) == (pytest.approx(seconds, abs=1), pytest.approx(speed, abs=0.006))
    assert make("Replay", obstacles={"recording": path, "fps": fps}).reset(seed=0)[1][
        "target_distance"
    ] == pytest.approx(8)
