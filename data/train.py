"""Trains the demo model on Fashion-MNIST, and writes it and its sample images to data/fashion/.

Needs Debian's dataset-fashion-mnist, and torch, onnx and pillow from PyPI.
"""

import gzip
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

DATASET = Path("/usr/share/datasets/fashion-mnist")
OUTPUT = Path(__file__).parent / "fashion"
CLASSES = ["t-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "boot"]
SIDE = 28
EPOCHS = 4
BATCH = 64


def read_idx(name: str, header_bytes: int) -> Tensor:
    content = gzip.decompress((DATASET / name).read_bytes())
    return torch.from_numpy(np.frombuffer(content, np.uint8, offset=header_bytes).copy())


def read_split(split: str) -> tuple[Tensor, Tensor]:
    images = read_idx(f"{split}-images-idx3-ubyte.gz", header_bytes=16).reshape(-1, 1, SIDE, SIDE)
    return images, read_idx(f"{split}-labels-idx1-ubyte.gz", header_bytes=8).long()


def conv_norm(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


class FashionNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = conv_norm(1, 16, kernel=3)
        self.reduce = conv_norm(16, 32, kernel=3, stride=2)
        self.branch1 = conv_norm(32, 16, kernel=3)
        self.branch2 = conv_norm(16, 32, kernel=3)
        self.depthwise = conv_norm(32, 32, kernel=3, stride=2, groups=32)
        self.pointwise = conv_norm(32, 48, kernel=1)
        self.head = conv_norm(48, 64, kernel=3, stride=2)
        self.classifier = nn.Linear(64, len(CLASSES))

    def forward(self, x: Tensor) -> Tensor:
        x = self.reduce(self.stem(x).relu()).relu()
        x = (x + self.branch2(self.branch1(x).relu())).relu()
        x = self.pointwise(self.depthwise(x).relu()).relu()
        x = nn.functional.adaptive_avg_pool2d(self.head(x).relu(), 1)
        return self.classifier(x.flatten(1))


def train(model: nn.Module, images: Tensor, labels: Tensor) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, EPOCHS * (len(images) // BATCH + 1))
    model.train()
    for epoch in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH):
            loss = nn.functional.cross_entropy(model(images[batch] / 255), labels[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
        print(f"epoch {epoch + 1} of {EPOCHS}", flush=True)
    model.eval()


@torch.no_grad()
def top1(model: nn.Module, images: Tensor, labels: Tensor) -> float:
    answers = torch.cat([model(batch / 255).argmax(1) for batch in images.split(BATCH)])
    return float((answers == labels).float().mean())


def export(model: nn.Module) -> None:
    # The batch norms stay in the file, so that the demo shows qport folding them.
    torch.onnx.export(
        model,
        (torch.zeros(1, 1, SIDE, SIDE),),
        OUTPUT / "model.onnx",
        input_names=["image"],
        output_names=["logits"],
        dynamic_axes={"image": {0: "batch"}, "logits": {0: "batch"}},
        opset_version=13,
        do_constant_folding=False,
        dynamo=False,
    )


def write_images(folder: Path, images: Tensor, labels: Tensor, per_class: int) -> None:
    for label, name in enumerate(CLASSES):
        class_folder = folder / f"{label}-{name}"
        class_folder.mkdir(parents=True, exist_ok=True)
        for index in (labels == label).nonzero().flatten()[:per_class].tolist():
            Image.fromarray(images[index, 0].numpy()).save(class_folder / f"{index:05}.png", optimize=True)


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    training, test = read_split("train"), read_split("t10k")
    write_images(OUTPUT / "calib", *training, per_class=10)
    write_images(OUTPUT / "eval", *test, per_class=40)
    model = FashionNet()
    train(model, *training)
    export(model)
    print(f"top-1 on the {len(test[1])} test images: {top1(model, *test):.2%}")


if __name__ == "__main__":
    main()
