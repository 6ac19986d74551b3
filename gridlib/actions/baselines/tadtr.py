"""TadTR (Liu et al., 2022): a few learnt queries each settle on one action, looking only at a few places in time.

Simplified: it stands on the shared pathways, has three decoder layers for four, and its answers pass through the shared
Soft-NMS. Times here are shares of a window, and a segment is its centre and its length.
"""

import torch
import torch.nn.functional as F
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn
from torchvision.ops import sigmoid_focal_loss

from gridlib.actions.base.layers import keep_signal_size
from gridlib.actions.base.network import ActionNetwork, Outputs, action_loss
from gridlib.actions.base.settings import Settings
from gridlib.actions.baselines.attention import Attention, mlp
from gridlib.actions.data.windows import STRIDE, Windows
from gridlib.actions.isas.fefm import conv3d_block
from gridlib.actions.isas.pathways import front
from gridlib.training.device import full_precision

HEADS, POINTS, BINS = 4, 4, 8
CLASS_WEIGHT, L1_WEIGHT, IOU_WEIGHT, ACTIONNESS_WEIGHT = 2, 5, 2, 4
NOTHING = -20.0  # the logit of a position on which no query settled


def interpolation(times: Tensor, length: int) -> Tensor:
    """(..., length): the weights that read a sequence at these times, between its two nearest positions."""
    return (1 - (times[..., None] * length - 0.5 - torch.arange(length, device=times.device)).abs()).relu()


def overlaps(first: Tensor, second: Tensor) -> Tensor:
    """The tIoU of segments (..., 2), which broadcast."""
    lengths, apart = first[..., 1] + second[..., 1], (first[..., 0] - second[..., 0]).abs()
    shared = (lengths / 2 - apart).minimum(first[..., 1].minimum(second[..., 1])).relu()
    return shared / (lengths - shared)


def true_segments(windows: Windows, n_classes: int) -> list[Tensor]:
    """For each window, a row an action: centre, length and class."""
    steps = STRIDE * windows.valid.shape[1]
    times = torch.arange(0.5, steps, STRIDE, device=windows.valid.device)
    back, on = windows.distances.unbind(2)
    rows = torch.stack([times + (on - back) / 2, back + on, windows.labels], 2).round(decimals=2)
    scale = rows.new_tensor([steps, steps, 1])
    return [own[own[:, 2] < n_classes].unique(dim=0) / scale for own in rows]


def matched(logits: Tensor, segments: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """Hungarian matching in one window: the queries, and the true row of each, at the least cost in all."""
    chance, pair = logits.sigmoid()[:, truth[:, 2].long()], (segments[:, None], truth[:, :2])
    cost = L1_WEIGHT * (pair[0] - pair[1]).abs().sum(2) - IOU_WEIGHT * overlaps(*pair) - CLASS_WEIGHT * chance
    queries, rows = linear_sum_assignment(cost.detach().nan_to_num().cpu())
    return torch.as_tensor(queries, device=truth.device), truth[rows]


class DeformableLayer(nn.Module):
    """Each query reads `POINTS` places a head, at offsets that it chooses, in and around its segment."""

    def __init__(self, width: int):
        super().__init__()
        self.norm, self.value, self.out = nn.LayerNorm(width), nn.Linear(width, width), nn.Linear(width, width)
        self.look, self.mlp = nn.Linear(width, 2 * HEADS * POINTS), mlp(width)
        nn.init.zeros_(self.look.weight), nn.init.zeros_(self.look.bias)

    def forward(self, queries: Tensor, segments: Tensor, features: Tensor) -> Tensor:
        """Queries (N, Q, C) at segments (N, Q, 2) read features (N, T, C)."""
        offsets, weights = self.look(self.norm(queries)).unflatten(2, (2, HEADS, POINTS)).unbind(2)
        spread = torch.linspace(-3, 3, HEADS * POINTS, device=queries.device).view(HEADS, POINTS)
        centres, lengths = segments[..., None, None].unbind(2)
        reads = interpolation(centres + (spread + offsets) * lengths / POINTS, features.shape[1])
        reads = (reads * weights.softmax(3)[..., None]).sum(3)
        read = torch.einsum("nqht,nthc->nqhc", reads, self.value(features).unflatten(2, (HEADS, -1)))
        queries = queries + self.out(read.flatten(2))
        return queries + self.mlp(queries)


class TadTR(ActionNetwork):
    """It knows only windows of the training length, so a longer stretch is cut into such windows, half overlapping."""

    reads_bytes = True

    def __init__(self, n_classes: int, settings: Settings):
        super().__init__(n_classes, settings)
        width, self.span, count = 2 * settings.width, settings.window // STRIDE, settings.window // 4
        self.pathways = front(settings)
        self.embed = conv3d_block(self.pathways.width, width)
        self.encoder, self.decoder = (nn.ModuleList(DeformableLayer(width) for _ in range(n)) for n in (2, 3))
        self.among = nn.ModuleList(Attention(width) for _ in self.decoder)
        self.refine = nn.ModuleList(nn.Sequential(mlp(width), nn.Linear(width, 2)) for _ in self.decoder)
        self.queries, self.norm = nn.Parameter(0.1 * torch.randn(count, width)), nn.LayerNorm(width)
        self.anchors = nn.Parameter(self.spaced(count, 2).logit())
        self.place, self.score = nn.Linear(2, width), nn.Linear(width, n_classes)
        self.actionness = nn.Sequential(nn.Linear(BINS * width, width), nn.GELU(), nn.Linear(width, 1), nn.Sigmoid())
        self.classify = nn.Linear(width, n_classes + 1)
        keep_signal_size(self.pathways, self.embed)

    @staticmethod
    def spaced(count: int, length: float) -> Tensor:
        """`count` evenly spaced segments, each `length` spaces long."""
        return torch.stack([torch.arange(count) + 0.5, torch.full((count,), length)], 1) / count

    def decode(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Features (N, span, C) to each layer's logits (L, N, Q, classes) and segments, and the last's actionness."""
        around = self.spaced(self.span, 4).to(features.device).expand(len(features), -1, -1)
        for layer in self.encoder:
            features = layer(features, around, self.norm(features))
        features, queries = self.norm(features), self.queries.expand(len(features), -1, -1)
        reference, logits, segments = self.anchors.expand(len(features), -1, -1), [], []
        for among, layer, refine in zip(self.among, self.decoder, self.refine):
            queries = layer(among(queries + self.place(reference.sigmoid())), reference.sigmoid(), features)
            reference = reference + refine(queries)
            logits.append(self.score(self.norm(queries)) - 3)
            segments.append(reference.sigmoid())
            reference = reference.detach()  # each layer learns only its own correction
        centres, lengths = segments[-1].detach()[..., None].unbind(2)
        bins = interpolation(centres + lengths * torch.linspace(-0.75, 0.75, BINS, device=centres.device), self.span)
        return torch.stack(logits), torch.stack(segments), self.actionness((bins @ features[:, None]).flatten(2))

    def everything(self, windows: Windows) -> tuple[Outputs, tuple[Tensor, Tensor, Tensor]]:
        """The answer, with each query at the position of its segment's centre; and what `decode` gave."""
        features = self.embed(self.pathways(windows.streams)).mean((3, 4)).float()
        length, hop, valid = features.shape[2], self.span // 2, windows.valid[:, None]
        with full_precision(features):
            parts = F.pad(features, (0, max(self.span - length, -length % hop))).unfold(2, self.span, hop)
            logits, segments, actionness = decoded = self.decode(parts.permute(0, 2, 3, 1).flatten(0, 1))
            scores, segments = logits[-1].sigmoid() * actionness, segments[-1] * self.span
            scores, segments = (one.detach().unflatten(0, (len(features), -1)) for one in (scores, segments))
            embedding = (features * valid).sum(2) / valid.sum(2)
            return Outputs(embedding, self.classify(embedding), *scattered(scores, segments, hop, length)), decoded

    def answer(self, windows: Windows) -> Outputs:
        """A segment's score is its class's chance times its actionness."""
        return self.everything(windows)[0]

    def practise(self, windows: Windows) -> tuple[Outputs, dict[str, Tensor]]:
        """The set loss at every decoder layer, and the actionness, which learns each segment's best tIoU."""
        outputs, (logits, segments, actionness) = self.everything(windows)
        truths, hot = true_segments(windows, logits.shape[3]), torch.zeros_like(logits)
        wanted, best = segments.detach().clone(), torch.zeros_like(actionness)
        for window, truth in enumerate(truths):
            for layer in range(len(logits)) if len(truth) else ():
                queries, rows = matched(logits[layer, window], segments[layer, window], truth)
                hot[layer, window, queries, rows[:, 2].long()], wanted[layer, window, queries] = 1, rows[:, :2]
            if len(truth):
                best[window] = overlaps(segments[-1, window, :, None].detach(), truth[:, :2]).amax(1, keepdim=True)
        misfit = L1_WEIGHT * (segments - wanted).abs().sum(3) + IOU_WEIGHT * (1 - overlaps(segments, wanted))
        count = hot.sum().clamp(min=1)
        return outputs, {
            "action": action_loss(outputs, windows),
            "temporal": (misfit * hot.sum(3)).sum() / count,
            "confidence": CLASS_WEIGHT * sigmoid_focal_loss(logits, hot).sum() / count,
            "actionness": ACTIONNESS_WEIGHT * F.l1_loss(actionness, best),
        }


def scattered(scores: Tensor, segments: Tensor, hop: int, length: int) -> tuple[Tensor, Tensor]:
    """The queries (N, windows, Q, ...) of windows `hop` positions apart, as logits and distances at each position.

    A segment counts in the window that is best centred on it. Of two at one position, the surer is kept.
    """
    window = torch.arange(scores.shape[1], device=scores.device)[:, None]
    centres, lengths = (segments[..., 0] + hop * window), segments[..., 1].flatten(1)
    owned = (centres / hop - 1).round().clamp(0, len(window) - 1) == window
    scores, centres = (scores * owned[..., None]).flatten(1, 2), centres.flatten(1)
    positions = torch.arange(length, device=scores.device)
    sureness, surest = (scores.amax(2)[..., None] * (centres.floor()[..., None] == positions)).max(1)
    logits = scores.take_along_dim(surest[..., None], 1).logit(1e-6).masked_fill(sureness[..., None] == 0, NOTHING)
    ahead, half = STRIDE * (centres.gather(1, surest) - positions) - 0.5, STRIDE * lengths.gather(1, surest) / 2
    return logits, torch.stack([half - ahead, half + ahead], 2)
