"""Architectures that people write by hand."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def convolve(given: int, made: int, size: int = 3, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(given, made, size, stride, size // 2)
    return nn.Sequential(conv, nn.GroupNorm(4, made), nn.SiLU())


class UNet(nn.Module):
    """As in a diffusion model, with a time embedding and attention at the bottom."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList([convolve(3, 16), convolve(16, 32, 3, 2), convolve(32, 32)])
        self.time, self.attention = nn.Linear(16, 32), nn.MultiheadAttention(32, 4)
        self.up = nn.ModuleList([convolve(64, 32), convolve(32, 16)])
        self.double_size, self.last = nn.ConvTranspose2d(32, 16, 4, 2, 1), nn.Conv2d(16, 3, 1)

    def forward(self, *inputs: Tensor) -> Tensor:
        image, time = inputs
        angles = time[:, None] * torch.exp(-torch.arange(8) / 2)
        top = self.down[0](image)
        middle = self.down[1](top)
        x = self.down[2](functional.avg_pool2d(middle, 2))
        x = x + self.time(torch.cat([angles.sin(), angles.cos()], 1))[:, :, None, None]
        tokens = x.flatten(2).permute(2, 0, 1)
        x = x + self.attention(tokens, tokens, tokens)[0].permute(1, 2, 0).reshape(x.shape)
        x = functional.interpolate(x, scale_factor=2, mode="bilinear")
        x = self.double_size(self.up[0](torch.cat([x, middle], 1)))
        return self.last(self.up[1](torch.cat([x, top], 1)))


class Detector(nn.Module):
    """A pyramid, and heads that decode boxes and keep the best, as in the YOLO family."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(convolve(12, 16, 3, 2), convolve(16, 32, 3, 2))
        self.split, self.deeper = convolve(16, 16), convolve(48, 32, 3, 2)
        self.pools, self.merge = convolve(96, 32, 1), convolve(80, 32, 1)
        self.head = nn.Conv2d(32, 4 * 8 + 5, 1)

    def decode(self, x: Tensor, stride: int) -> Tensor:
        y, height, width = self.head(x).flatten(2), x.shape[2], x.shape[3]
        sides, classes = y.split([32, 5], 1)
        sides = (sides.unflatten(1, (4, 8)).softmax(2) * torch.arange(8.0)[:, None]).sum(2)
        grid = torch.meshgrid(torch.arange(width), torch.arange(height), indexing="xy")
        centres = torch.stack(grid).flatten(1) + 0.5
        boxes = torch.cat([centres - sides[:, :2], centres + sides[:, 2:]], 1) * stride
        return torch.cat([boxes, classes.sigmoid()], 1)

    def forward(self, *inputs: Tensor) -> Tensor:
        kept, changed = self.stem(functional.pixel_unshuffle(inputs[0], 2)).chunk(2, 1)
        fine = torch.cat([kept, changed, changed + self.split(changed)], 1)
        pooled = [self.deeper(fine)]
        for _ in range(2):
            pooled.append(functional.max_pool2d(pooled[-1], 5, 1, 2))
        coarse = self.pools(torch.cat(pooled, 1))
        fine = self.merge(torch.cat([fine, functional.interpolate(coarse, scale_factor=2)], 1))
        found = torch.cat([self.decode(fine, 8), self.decode(coarse, 16)], 2).transpose(1, 2)
        best = found[..., 4:].amax(2).topk(3).indices
        return found.gather(1, best[..., None].expand(-1, -1, 9))


class Tagger(nn.Module):
    def __init__(self, kind: type[nn.LSTM | nn.GRU]) -> None:
        super().__init__()
        self.embed, self.classify = nn.Embedding(500, 32), nn.Linear(96, 7)
        self.recur = kind(32, 48, 2, batch_first=True, bidirectional=True)

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.classify(self.recur(self.embed(inputs[0]))[0]).log_softmax(2)


class Recommender(nn.Module):
    """Bags of embeddings and their pairwise products, as in DLRM."""

    def __init__(self) -> None:
        super().__init__()
        self.bags = nn.ModuleList(nn.Embedding(500, 16) for _ in range(3))
        self.bottom, self.top = nn.Linear(13, 16), nn.Linear(22, 1)

    def forward(self, *inputs: Tensor) -> Tensor:
        dense, ids = self.bottom(inputs[0]).relu(), inputs[1]
        features = torch.stack([dense, *(bag(ids).sum(1) for bag in self.bags)], 1)
        pairs = (features @ features.transpose(1, 2))[:, [1, 2, 2, 3, 3, 3], [0, 0, 1, 0, 1, 2]]
        return self.top(torch.cat([dense, pairs], 1)).sigmoid()


class GraphAttention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project, self.score = nn.Linear(16, 32), nn.Linear(64, 1)

    def forward(self, *inputs: Tensor) -> Tensor:
        x, (source, goal) = self.project(inputs[0]), inputs[1]
        weights = functional.leaky_relu(self.score(torch.cat([x[source], x[goal]], 1))).exp()
        totals = x.new_zeros(x.shape[0], 1).scatter_add(0, goal[:, None], weights)
        messages = x[source] * weights / totals[goal]
        return functional.elu(x.scatter_add(0, goal[:, None].expand_as(messages), messages))
