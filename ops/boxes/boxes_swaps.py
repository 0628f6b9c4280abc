"""For recrash.patch(). pytorch3d's box3d_overlap still makes its own checks, and then calls this."""

from torch import Tensor

from recrash._patching import stands_in_for
from recrash._registering import ops


@stands_in_for("pytorch3d._C", "box_iou3d")
def iou_box3d(boxes1: Tensor, boxes2: Tensor, /) -> tuple[Tensor, Tensor]:
    volume, iou = ops.box_iou3d(boxes1, boxes2)
    return volume, iou
