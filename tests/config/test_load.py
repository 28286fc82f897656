import pytest
import yaml

from offramp.config import reference
from offramp.config.load import load_settings, read_yaml
from offramp.errors import OfframpError
from offramp.home import HOME
from offramp.workflow.session import settings_for

SMALLEST = {"datasets": {"mnist": None}, "models": {"net": {"architecture": "c2f_c"}}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("lamdas: [0.5]", "lamdas: unknown key. Did you mean lambdas?"),
        (
            "models: {net: {architecture: c2f_a, epoch: 3}}",
            "models.net.epoch: unknown key. Did you mean epochs?",
        ),
        (
            "devices: {pi: {meter: {kind: pi5, sample: 9}}}",
            "devices.pi.meter.sample: unknown key. Did you mean samples?",
        ),
        ("runtimes: [onnxrutime]", "runtimes.0: 'onnxrutime' is not known. Did you mean onnxruntime?"),
        ("lambdas: [1.5]", "lambdas.0: Input should be less than or equal to 1, but got 1.5"),
        ("max_accuracy_drop: 1", "0.01 is one point"),
        ("models: {net: {file: absent.onnx}}", "models.net.file: there is no file absent.onnx"),
        ("models: {net: {dataset: minst, architecture: c2f_a}}", "no data set minst. Did you mean mnist?"),
        ("models: {../net: {architecture: c2f_a}}", "a name becomes a folder"),
        ("models: {net: {}}", "give either architecture"),
        ("models: {net: {architecture: mobilenetv22}}", "Did you mean MobileNetV2?"),
        ("models: {net: {architecture: 'absent.py:build'}}", "models.net.architecture: there is no file"),
        ("models: {net: {architecture: c2f_a, weights: imagenet}}", "weights has no effect with c2f_a"),
        ("models: {net: {architecture: ResNet50, width: 0.5}}", "width has no effect"),
        ("models: {net: {architecture: ResNet50, epochs: 0}}", "Give weights"),
        ("models: {net: {architecture: c2f_a, preprocess: {mean: 1}}}", "preprocess.mean has no effect"),
        ("models: {net: {architecture: c2f_a, joint: true, exits: none}}", "joint needs exits"),
        ("models: {net: {file: a.onnx, epochs: 2, joint: true}}", "joint needs a Keras file"),
        ("models: {net: {file: a.onnx, epochs: 2, recipe: paper}}", "recipe has no effect"),
        ("models: {net: {file: 'hf://owner/../../a.onnx'}}", "write hf://OWNER/REPOSITORY/FILE"),
        ("{confidence: one_class, mixing: true}", "Remove mixing"),
        ("reference: nett", "reference: no model nett. Did you mean net?"),
        ("devices: {pi: {ssh: -oProxyCommand=x}}", "devices.pi.ssh"),
        ("devices: {pi: {meter: {kind: smartpower2}}}", "give either port (USB serial) or host (telnet)"),
    ],
)
def test_a_fault_is_named_with_its_path_and_a_remedy(change, message):
    with pytest.raises(OfframpError) as raised:
        load_settings(SMALLEST | yaml.safe_load(change))
    assert message in str(raised.value)


def test_case_and_single_values_read_as_the_clean_form():
    loose = load_settings(
        SMALLEST | {"runtimes": "OpenCV", "precisions": ["INT8", "int8"], "lambdas": 0.5, "devices": None}
    )
    assert loose == load_settings(
        SMALLEST | {"runtimes": ["opencv"], "precisions": ["int8"], "lambdas": [0.5]}
    )


def test_a_key_given_twice_is_refused(tmp_path):
    (tmp_path / "c.yaml").write_text("models:\n  net: {width: 1}\n  net: {width: 2}\n")
    with pytest.raises(OfframpError, match="net is given twice"):
        read_yaml(tmp_path / "c.yaml")


@pytest.mark.parametrize(
    "name",
    [
        "01",
        "010",
        "08",
        "0x1F",
        "1e3",
        "1.0e+3",
        "1.10",
        "1_0",
        "12:30",
        "no",
        "On",
        "true",
        "2024-01-31",
    ],
)
def test_a_name_stays_as_it_was_typed(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).mkdir()
    (tmp_path / "m.onnx").touch()
    (tmp_path / "c.yaml").write_text(
        f"""
        datasets:
          {name}: {{path: {name}, group: {name}}}
        models:
          first: &shared {{file: m.onnx, dataset: {name}, preprocess: {{classes: [{name}, null, 7]}}}}
          {name}: {{<<: *shared, exits: [{name}]}}
        reference: {name}
        """
    )
    settings = settings_for({}, [tmp_path / "c.yaml"], HOME)
    model, dataset = settings.models[name], settings.datasets[name]
    assert (model.preprocess.classes, model.exits, model.dataset) == ([name, "null", "7"], [name], name)
    assert (str(dataset.path), dataset.group, settings.reference) == (name, name, [name])


def test_numbers_and_switches_keep_their_meaning_and_later_settings_win(tmp_path):
    (tmp_path / "a.yaml").write_text(
        "datasets: {mnist: }\nmodels: {net: {architecture: c2f_a, epochs: 010, exits: off, scouts: no}}\n"
        "mixing: no\nmax_accuracy_drop: 1e-3\nreference: null\nseed: 1"
    )
    (tmp_path / "b.yaml").write_text("models: {net: {batch_size: 1_0}}")
    settings = settings_for({"seed": 2}, [tmp_path / "a.yaml", tmp_path / "b.yaml"], HOME)
    net = settings.models["net"]
    assert (net.epochs, net.batch_size, net.exits, net.scouts.sizes) == (10, 10, "none", [])
    assert (settings.mixing, settings.max_accuracy_drop, settings.seed) == (False, 0.001, 2)
    with pytest.raises(SystemExit, match=r"seed: .* but got '12:30'"):
        (tmp_path / "b.yaml").write_text("seed: 12:30")
        settings_for({}, [tmp_path / "a.yaml", tmp_path / "b.yaml"], HOME)


def test_a_list_of_threads_makes_a_device_for_each():
    devices = load_settings(SMALLEST | {"devices": {"pi": {"threads": [1, 4]}}}).measured_devices
    assert {name: device.threads for name, device in devices.items()} == {"pi-1t": [1], "pi-4t": [4]}


def test_a_device_can_have_runtimes_of_its_own():
    devices = load_settings(
        SMALLEST | {"devices": {"local": None, "xu4": {"runtimes": "opencv"}}}
    ).measured_devices
    assert [device.runtimes for device in devices.values()] == [["onnxruntime"], ["opencv"]]


def test_the_demo_never_leaks_into_a_users_config():
    assert list(settings_for(SMALLEST, [], HOME).models) == ["net"]
    assert sorted(settings_for({"seed": 3}, [], HOME).models) == ["large", "small"]
    with pytest.raises(SystemExit, match="models: missing"):
        settings_for({"datasets": {"mnist": None}}, [], HOME)


@pytest.mark.parametrize("path", sorted((HOME / "config").glob("*/*.yaml")), ids=lambda path: path.name)
def test_every_example_config_is_valid(path, tmp_path, monkeypatch):
    raw = read_yaml(path)
    monkeypatch.chdir(tmp_path)
    for file in (model["file"] for model in raw["models"].values() if "file" in model):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).touch()
    for folder in (
        d[key] for d in raw["datasets"].values() for key in ("path", "held_out") if d and key in d
    ):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
    assert set(load_settings(raw).models) == set(raw["models"])


def test_the_generated_reference_is_up_to_date():
    for path, text in reference.files().items():
        assert path.read_text("utf-8") == text, "run make docs"
