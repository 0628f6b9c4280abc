import torch
import triton
import triton.language as tl


@triton.jit
def softmax_rows(source, target, width, readable, block: tl.constexpr):
    columns = tl.arange(0, block)
    start = tl.program_id(0) * width
    row = tl.load(source + start + columns, mask=columns < readable, other=float("-inf"))  # [load]
    powers = tl.exp(row - tl.max(row))
    tl.store(target + start + columns, powers / tl.sum(powers), mask=columns < width)


def softmax(scores, readable=None):
    result = torch.empty_like(scores)
    rows, width = scores.shape
    softmax_rows[(rows,)](scores, result, width, readable or width, triton.next_power_of_2(width))
    return result


@triton.jit
def multiply_tiles(a, b, c, m, n, k, side: tl.constexpr):
    along = tl.arange(0, side)
    rows = (tl.program_id(0) * side + along)[:, None]
    columns = (tl.program_id(1) * side + along)[None, :]
    total = tl.zeros((side, side), tl.float32)
    for first in range(0, k, side):
        inner = first + along
        left = tl.load(a + rows * k + inner[None, :], mask=(rows < m) & (inner[None, :] < k), other=0)
        right = tl.load(b + inner[:, None] * n + columns, mask=(inner[:, None] < k) & (columns < n), other=0)
        total = tl.dot(left, right, total)
    tl.store(c + rows * n + columns, total, mask=(rows < m) & (columns < n))


def matmul(a, b):
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty(m, n, dtype=torch.float32)
    multiply_tiles[triton.cdiv(m, 64), triton.cdiv(n, 64)](a, b, c, m, n, k, 64, num_stages=2)
    return c


if __name__ == "__main__":
    logits = torch.randn(5, 100, device="cuda")
    softmax(logits, readable=101)  # [launch]
    torch.cuda.synchronize()
