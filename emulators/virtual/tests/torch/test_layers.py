"""The layers that CUDA computes with cuDNN or a fused kernel give the CPU's values and gradients."""

import copy
from collections.abc import Callable
from typing import Any

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def with_gradients(outputs: Any, inputs: list[torch.Tensor]) -> list[torch.Tensor]:
    outputs = tree_leaves(outputs)
    generator = torch.Generator().manual_seed(1)
    loss = sum((y * torch.randn(y.shape, generator=generator).to(y.device)).sum() for y in outputs)
    return [*outputs, *torch.autograd.grad(loss, inputs)]


def assert_near(actual: list[torch.Tensor], expected: list[torch.Tensor], dtype: torch.dtype) -> None:
    # A card's float32 convolutions round their operands to 10 bits, as float16 does.
    share = 5e-2 if dtype == torch.bfloat16 else 1e-2
    for one, other in zip(actual, expected, strict=True):
        assert one.is_cuda
        assert_close(one.cpu().float(), other.float(), rtol=0, atol=share * other.abs().max().item() + 1e-5)


LAYERS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]] = {
    "conv1d": (lambda: nn.Conv1d(4, 6, 3, dilation=2), (2, 4, 9)),
    "conv2d": (lambda: nn.Conv2d(4, 6, 3, stride=2, padding=1, groups=2), (2, 4, 7, 7)),
    "depthwise2d": (lambda: nn.Conv2d(4, 8, 3, groups=4), (2, 4, 6, 6)),
    "depthwise3d": (lambda: nn.Conv3d(4, 4, 3, groups=4), (2, 4, 4, 4, 4)),
    "transposed": (lambda: nn.ConvTranspose2d(4, 3, 3, stride=2, output_padding=1), (2, 4, 4, 4)),
    "batch norm": (lambda: nn.BatchNorm2d(4), (3, 4, 5, 5)),
    "frozen batch norm": (lambda: nn.BatchNorm2d(4).eval(), (3, 4, 5, 5)),
    "group norm": (lambda: nn.GroupNorm(2, 4), (3, 4, 5)),
    "layer norm": (lambda: nn.LayerNorm(8), (3, 4, 8)),
    "rms norm": (lambda: nn.RMSNorm([4, 8], eps=1e-5), (3, 4, 8)),
    "lstm": (lambda: nn.LSTM(4, 6, num_layers=2, bidirectional=True), (5, 3, 4)),
    "gru": (lambda: nn.GRU(4, 6, num_layers=2), (5, 3, 4)),
    "gru cell": (lambda: nn.GRUCell(4, 6, bias=False), (3, 4)),
    "transformer": (lambda: nn.TransformerEncoderLayer(16, 2, 32, dropout=0, activation="gelu"), (5, 3, 16)),
}


@pytest.mark.filterwarnings("ignore:RNN module weights are not part of single contiguous chunk")
@pytest.mark.parametrize("cudnn", [True, False])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_matches_the_cpu(name: str, dtype: torch.dtype, cudnn: bool) -> None:
    torch.manual_seed(0)
    make, shape = LAYERS[name]
    reference = make()
    layer = copy.deepcopy(reference).to("cuda", dtype)
    x = torch.randn(shape, requires_grad=True)
    y = x.detach().to("cuda", dtype).requires_grad_()
    with torch.backends.cudnn.flags(enabled=cudnn, benchmark=True):
        actual = with_gradients(layer(y), [y, *layer.parameters()])
    expected = with_gradients(reference(x), [x, *reference.parameters()])
    assert {tensor.dtype for tensor in actual} == {dtype}
    assert_near([*actual, *layer.buffers()], [*expected, *reference.buffers()], dtype)


@pytest.mark.parametrize(
    ("backend", "option"),
    [
        (SDPBackend.FLASH_ATTENTION, "causal"),
        (SDPBackend.FLASH_ATTENTION, "shared heads"),
        (SDPBackend.EFFICIENT_ATTENTION, "causal"),
        (SDPBackend.EFFICIENT_ATTENTION, "bias"),
        (SDPBackend.CUDNN_ATTENTION, "causal"),
    ],
)
def test_fused_attention_matches_the_cpu(backend: SDPBackend, option: str) -> None:
    torch.manual_seed(0)
    heads = 2 if option == "shared heads" else 4
    shapes = [(2, 4, 24, 16), (2, heads, 24, 16), (2, heads, 24, 16), *([(1, 4, 24, 24)] if option == "bias" else [])]
    on_cpu = [torch.randn(shape, requires_grad=True) for shape in shapes]
    on_gpu = [x.detach().to("cuda", torch.half).requires_grad_() for x in on_cpu]

    def attend(inputs: list[torch.Tensor]) -> list[torch.Tensor]:
        options: dict[str, Any] = {"is_causal": option == "causal", "enable_gqa": option == "shared heads"}
        return with_gradients(F.scaled_dot_product_attention(*inputs, **options), inputs)

    with sdpa_kernel(backend):
        actual = attend(on_gpu)
    assert_near(actual, attend(on_cpu), torch.half)


def test_attention_drops_the_same_weights_in_both_passes() -> None:
    query = torch.randn(1, 1, 16, 16, device="cuda")
    identity = torch.eye(16, device="cuda").view(query.shape).requires_grad_()
    weights = F.scaled_dot_product_attention(query, query, identity, dropout_p=0.5)
    (gradient,) = torch.autograd.grad(weights, identity, identity.detach())
    assert 0.3 < (weights == 0).float().mean() < 0.7
    assert_close(gradient, weights.mT, atol=1e-3, rtol=1e-3)


def test_fused_attention_keeps_no_scores_on_the_device() -> None:
    x = torch.ones(1, 1, 1024, 8, device="cuda", dtype=torch.half)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    F.scaled_dot_product_attention(x, x, x)
    assert torch.cuda.max_memory_allocated() - before < 1024 * 1024 * x.itemsize


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
def test_a_padded_encoder_takes_its_fast_path() -> None:
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), 2).eval()
    x, padding = torch.randn(2, 5, 16), torch.arange(5) >= torch.tensor([[5], [3]])
    with torch.inference_mode():
        expected = encoder(x, src_key_padding_mask=padding)
        assert_near([encoder.cuda()(x.cuda(), src_key_padding_mask=padding.cuda())], [expected], torch.float32)


def test_the_spatial_transformer_matches_the_cpu() -> None:
    def transform(image: torch.Tensor, theta: torch.Tensor) -> list[torch.Tensor]:
        grid = F.affine_grid(theta, list(image.shape), align_corners=True)
        return with_gradients(F.grid_sample(image, grid, align_corners=True), [image, theta])

    torch.manual_seed(0)
    inputs = [torch.randn(2, 3, 5, 5, requires_grad=True), torch.randn(2, 2, 3, requires_grad=True)]
    assert_near(transform(*(x.cuda() for x in inputs)), transform(*inputs), torch.float32)


def test_synchronised_batch_norms_steps_make_a_batch_norm() -> None:
    x, weight, bias = (torch.randn(shape, device="cuda", requires_grad=True) for shape in ((5, 3, 4), (3,), (3,)))
    running, expected_running = (torch.ones(2, 3, device="cuda") for _ in range(2))
    expected = F.batch_norm(x, expected_running[0], expected_running[1], weight, bias, training=True)
    upstream = torch.randn_like(x)
    expected_gradients = torch.autograd.grad(expected, (x, weight, bias), upstream)
    with torch.no_grad():
        parts = [torch.batch_norm_stats(part, 1e-5) for part in x.split([2, 3])]
        means, scales = (torch.stack(column) for column in zip(*parts, strict=True))
        counts = torch.tensor([8.0, 12], device="cuda")
        mean, scale = torch.batch_norm_gather_stats_with_counts(
            x, means, scales, running[0], running[1], 0.1, 1e-5, counts
        )
        total, centred, *of_parameters = torch.batch_norm_backward_reduce(
            upstream, x, mean, scale, weight, True, True, True
        )
        of_x = torch.batch_norm_backward_elemt(upstream, x, mean, scale, weight, total, centred, counts.int())
        actual = [torch.batch_norm_elemt(x, weight, bias, mean, scale, 1e-5), running, of_x, *of_parameters]
    assert_close(actual, [expected, expected_running, *expected_gradients], atol=1e-4, rtol=1e-4)


def test_half_inputs_can_give_float_results() -> None:
    x = torch.randn(3, 8, device="cuda", dtype=torch.half, requires_grad=True)
    y = x.log_softmax(1, dtype=torch.float32)
    assert_close(y, x.float().log_softmax(1))
    assert torch.autograd.grad(y[0, 0], x)[0].dtype == torch.half
    assert [t.dtype for t in torch.native_layer_norm(x, [8], None, None, 1e-5)] == [torch.half, *[torch.float32] * 2]
    large = torch.full((2, 2), 300, device="cuda", dtype=torch.half)
    assert torch.mm(large, large, out_dtype=torch.float32).tolist() == [[180_000] * 2] * 2
