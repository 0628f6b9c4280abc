"""Random ops follow the CUDA generator, and leave the CPU's alone."""

from collections.abc import Callable

import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

DRAWS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "randn": torch.randn_like,
    "randint": lambda x: torch.randint_like(x, 1000),
    "randperm": lambda x: torch.randperm(100, device=x.device),
    "multinomial": lambda x: torch.multinomial(x.flatten(), 20),
    "dropout": F.dropout,
    "attention": lambda x: F.scaled_dot_product_attention(x, x, x, dropout_p=0.5),
}


@pytest.mark.parametrize("name", DRAWS)
def test_the_cuda_state_decides_a_draw(name: str) -> None:
    draw, x = DRAWS[name], torch.ones(1, 2, 16, 8, device="cuda")
    torch.manual_seed(1)
    cpu_state = torch.get_rng_state()
    first, state, second = draw(x), torch.cuda.get_rng_state(), draw(x)
    assert not first.equal(second)
    assert torch.get_rng_state().equal(cpu_state)
    torch.cuda.set_rng_state(state)
    assert draw(x).equal(second)
    torch.manual_seed(1)
    assert draw(x).equal(first)
    torch.manual_seed(1 + (1 << 32))
    assert not draw(x).equal(first)


def test_an_explicit_generator_has_its_own_state() -> None:
    state = torch.cuda.get_rng_state()
    draws = [torch.rand(9, device="cuda", generator=torch.Generator("cuda").manual_seed(seed)) for seed in (3, 3, 4)]
    assert draws[0].equal(draws[1])
    assert not draws[0].equal(draws[2])
    assert torch.cuda.get_rng_state().equal(state)


def test_dropout_keeps_the_mean() -> None:
    kept = F.dropout(torch.ones(100_000, device="cuda", dtype=torch.half), 0.75)
    assert kept.unique().tolist() == [0, 4]
    assert kept.float().mean().item() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_draws_the_same_mask_again(reentrant: bool) -> None:
    x = torch.ones(100, device="cuda", requires_grad=True)
    y = checkpoint(F.dropout, x, use_reentrant=reentrant)
    y.sum().backward()
    torch.testing.assert_close(x.grad, y)
