import re
from xml.etree import ElementTree

import numpy as np
import pytest

from offramp.errors import OfframpError
from offramp.report.charts.basic import save_svg
from offramp.report.charts.maps import region_map
from offramp.report.fom.measurements import read_measurements
from offramp.report.merit import EQUAL_WEIGHTS, Entrant, area_shares, regions, relative_merits
from offramp.report.summary import on_front
from support.projects import offramp

CLEAN = "model,runtime,accuracy,throughput,power\nbig,opencv,0.9,2.5,4\nsmäll,litert,0.75,1200,5.5\n"
ENTRANTS = [Entrant("big / opencv", 0.9, 2.5, 4), Entrant("smäll / litert", 0.75, 1200, 5.5)]


@pytest.mark.parametrize("worst", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_exact_shares_agree_with_a_fine_grid(seed, worst):
    rng = np.random.default_rng(seed)
    values = rng.uniform([0.4, 5, 2], [0.9, 12, 5], (24, 3))
    steps = np.arange(500)
    a, t = (
        np.concatenate([grid.ravel() + 1 / 3, grid.ravel() + 2 / 3]) / 500
        for grid in np.meshgrid(steps, steps)
    )
    a, t = a[a + t < 1, None], t[a + t < 1, None]
    merits = values[:, 0] ** (3 * a) * values[:, 1] ** (3 * t) / values[:, 2] ** (3 * (1 - a - t))
    counted = np.bincount(merits.argmin(axis=1) if worst else merits.argmax(axis=1), minlength=24) / len(a)
    shares = area_shares(regions([Entrant(str(index), *row) for index, row in enumerate(values)], worst))
    assert [shares.get(str(index), 0) for index in range(24)] == pytest.approx(counted, abs=0.001)


def test_ties_are_shared():
    entrants = [Entrant("a", 0.8, 1, 1), Entrant("twin", 0.8, 1, 1), Entrant("b", 0.4, 2, 1)]
    assert area_shares(regions(entrants)) == pytest.approx({"a": 0.25, "twin": 0.25, "b": 0.5})


def test_equal_weights_give_correct_images_a_joule():
    assert ENTRANTS[0].merit == pytest.approx(0.9 * 2.5 / 4)
    assert relative_merits(ENTRANTS, EQUAL_WEIGHTS) == pytest.approx(
        [ENTRANTS[0].merit / ENTRANTS[1].merit, 1]
    )


def test_the_pareto_front_keeps_ties_and_drops_the_dominated():
    assert on_front([(1, 0.5), (1, 0.5), (2, 0.5), (1, 0.4), (3, 0.9)]) == [True, True, False, False, True]


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.replace("2.5", "\uff12\uff0e\uff15").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200").encode("cp1252"),
        ("My results,,\n\n" + CLEAN.replace("\nsm", "\n,,,,\nsm").replace("1200", '"1,200"')).encode(),
        "Power (mW), Model, Runtime, Accuracy (%), Throughput\n"
        "4000,big,opencv,90,2.5\n5500,smäll,litert,75 %,1200".encode(),
    ],
)
def test_a_table_as_spreadsheets_save_it_reads_as_the_clean_one(data, tmp_path):
    (tmp_path / "t.csv").write_bytes(data)
    assert read_measurements(tmp_path / "t.csv") == ENTRANTS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("power", "watts"), "no header line has power"),
        (CLEAN.replace("0.75", "75"), "all fractions up to 1, or all percentages"),
        (CLEAN.replace("5.5", "n/a"), "power on line 3 is 'n/a'"),
        (CLEAN.replace("2.5", "2,5"), "line 2 has more cells"),
        (CLEAN + "big,opencv,0.9,3,4", "line 4 repeats big / opencv"),
        (
            "model;runtime;accuracy;throughput;power\na;b;90;1,200;4",
            "1,200 could set off decimals or thousands",
        ),
        (CLEAN.replace("big", '"big'), "on line 2 is never closed"),
        ("", "no header line"),
    ],
)
def test_an_unclear_table_is_refused_with_the_cause(text, message, tmp_path):
    (tmp_path / "t.csv").write_text(text, "utf-8")
    with pytest.raises(OfframpError, match=message):
        read_measurements(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("throughput", "power", "expected"),
    [
        ("throughput (ms)", "power (mw)", (250, 0.008)),
        ("Throughput [s/img]", "power_MW", (0.25, 0.008)),
        ("throughput in µs per image", "Power in milliwatts", (250_000, 0.008)),
        ("throughput (images/min)", "power/kW", (4 / 60, 8000)),
        ("throughput (images per ms)", "power (µW)", (4000, 8e-6)),
        ("throughput_fps", "power (avg, W)", (4, 8)),
        ("throughput (images a second)", "power (watts)", (4, 8)),
        ("throughput (batch 1)", "power", (4, 8)),
    ],
)
def test_a_unit_in_the_header_is_converted(throughput, power, expected, tmp_path):
    (tmp_path / "t.csv").write_text(f"model;runtime;accuracy;{throughput};{power}\na;b;0.5;4;8", "utf-8")
    (entrant,) = read_measurements(tmp_path / "t.csv")
    assert (entrant.throughput, entrant.power_w) == pytest.approx(expected)


@pytest.mark.parametrize(
    "heading",
    [
        *("power (mA)", "power (mWh)", "power (dBm)", "power_idle", "accuracy (error)", "accuracy (%)"),
        *("throughput (ms/batch)", "throughput (ms, batch 8)", "throughput/ms", "throughput (GFLOPS)"),
    ],
)
def test_an_unknown_or_doubtful_unit_is_refused(heading, tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN.replace(re.match("[a-z]+", heading)[0], f'"{heading}"'), "utf-8")
    with pytest.raises(OfframpError, match=re.escape(f"the column {heading} ")):
        read_measurements(tmp_path / "t.csv")


def test_the_fom_command_ranks_by_the_weights_and_saves_maps(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN, "utf-8")
    assert "1  smäll / litert" in offramp(tmp_path, "fom", "t.csv").stdout.splitlines()[2]
    assert (
        "1  big / opencv"
        in offramp(tmp_path, "fom", "t.csv", "--weights", "1,0,1", "--maps", "maps").stdout.splitlines()[2]
    )
    assert "big / opencv" in (tmp_path / "maps/best.svg").read_text("utf-8")


def test_long_names_in_a_legend_are_whole_and_fit_a_phone(tmp_path):
    labels = [f"★ a_model_with_a_long_name_{n}+its_rival cascade, onnxruntime fp32" for n in range(2)]
    tied = regions([Entrant(label, 0.9, 10, 2) for label in labels])
    save_svg(region_map(tied, EQUAL_WEIGHTS), tmp_path / "map.svg")
    svg = ElementTree.parse(tmp_path / "map.svg").getroot()
    assert " = ".join(labels) in " ".join(svg.itertext())
    assert float(svg.get("width")) <= 390 - 2 * 16
