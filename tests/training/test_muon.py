from copy import deepcopy

import torch
from torch import nn

from gridlib.training.muon import Muon, orthogonalised


def train(layer, optimizer, steps):
    for step in steps:
        for weights in layer.parameters():
            gradient = torch.randn(weights.numel(), generator=torch.Generator().manual_seed(step))
            weights.grad = gradient.view_as(weights)
        optimizer.step()


def test_singular_values_come_near_one_and_directions_stay():
    for matrices in (torch.randn(3, 16, 40), 100 * torch.randn(3, 40, 16)):
        left, _, right = torch.linalg.svd(matrices, full_matrices=False)
        inner = left.mT @ orthogonalised(matrices) @ right.mT
        values = inner.diagonal(dim1=1, dim2=2)
        assert values.min() > 0.6 and values.max() < 1.25 and (inner - values.diag_embed()).abs().max() < 0.05


def test_a_convolution_moves_as_torchs_muon_moves_its_matrix_and_its_bias_as_adamw_does():
    conv, linear = nn.Conv2d(4, 16, 3), nn.Linear(36, 16)
    linear.load_state_dict({"weight": conv.weight.flatten(1), "bias": conv.bias})
    start = linear.weight.detach().clone()
    train(conv, Muon(conv.parameters(), 0.01, weight_decay=0.5), range(4))
    train(linear, torch.optim.Muon([linear.weight], 0.01, 0.5, momentum=0.9, adjust_lr_fn="match_rms_adamw"), range(4))
    train(linear, torch.optim.AdamW([linear.bias], 0.01, weight_decay=0.5), range(4))
    assert (conv.weight.flatten(1) - linear.weight).norm() < 0.05 * (linear.weight - start).norm()
    torch.testing.assert_close(conv.bias, linear.bias)


def test_it_resumes_from_its_state():
    whole = nn.Linear(20, 16)
    train(whole, first := Muon(whole.parameters(), 0.01, fused=True), range(2))
    resumed = deepcopy(whole)
    (second := Muon(resumed.parameters(), 0.01, fused=True)).load_state_dict(deepcopy(first.state_dict()))
    train(whole, first, range(2, 4)), train(resumed, second, range(2, 4))
    assert torch.equal(whole.weight, resumed.weight) and torch.equal(whole.bias, resumed.bias)
