"""The small ImageNet nets that scouts for photos start from."""

from dataclasses import dataclass
from pathlib import Path

from onnx import ModelProto
from safetensors.numpy import load_file

from offramp import hub
from offramp.digests import file_digest
from offramp.errors import OfframpError
from offramp.levels.mobilenets import Design, mobilenet


@dataclass(frozen=True)
class Pretrained:
    repository: str
    """Under `timm` on the Hugging Face Hub."""
    revision: str
    sha256: str
    design: Design
    work: float
    """About what `work_of` gives at 224 pixels."""
    sides: tuple[int, ...]
    """The sizes of image at which it is worth trying."""

    @property
    def credit(self) -> str:
        return f"Fine-tuned from timm/{self.repository}, by Ross Wightman, under the Apache License 2.0."

    def graph(self, folder: Path | None, channels: int) -> ModelProto:
        """Take the weights from `folder`, or else from the Hub."""
        file = folder / self.repository / "model.safetensors" if folder else self._downloaded()
        if not file.is_file():
            raise OfframpError(f"there is no {file}.")
        if file_digest(file) != self.sha256:
            raise OfframpError(f"{file} is not that of revision {self.revision}.")
        return mobilenet(self.design, load_file(file), channels)

    def _downloaded(self) -> Path:
        file = hub.place_of(f"hf://timm/{self.repository}@{self.revision}/model.safetensors")
        try:
            hub.fetch(file)
        except OfframpError as error:
            raise OfframpError(
                f"timm/{self.repository} could not be downloaded. Once you are online, run offramp run "
                "--forcerun shortlist_scouts, or give scouts.pretrained a folder of weights."
            ) from error
        return file


NETS = {
    "mobilenetv3-small": Pretrained(
        "mobilenetv3_small_100.lamb_in1k",
        "76b303ec28c466e9df37f4745dfb7aef20ab87ae",
        "46d2c063b18125884c48937afa4c49e18128869e52e8db96df48bf0a4d7ff697",
        Design("HardSwish", strides=(2, 2, 2, 1, 2, 1), relu_stages=2),
        work=1.3e8,
        sides=(64, 96, 128, 160),
    ),
    "mobilenetv4-small": Pretrained(
        "mobilenetv4_conv_small.e2400_r224_in1k",
        "331fb803779522b685cf942e15f914fb6741c1eb",
        "7a7102ec18f62bbfb555b6fe829bbb5af749516b84174926c29ffdfdfc03aec4",
        Design("Relu", strides=(2, 2, 2, 2, 1)),
        work=2.7e8,
        sides=(96, 128, 160),
    ),
    "mobilenetv3-large": Pretrained(
        "mobilenetv3_large_100.ra_in1k",
        "96f46a1c52932f27492dff66c72378eb99b443a7",
        "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
        Design("HardSwish", strides=(1, 2, 2, 2, 1, 2, 1), relu_stages=3),
        work=4.4e8,
        sides=(128, 160, 224),
    ),
}
