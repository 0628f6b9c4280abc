"""For recrash.patch(). A model holds spconv's layers and tensors, so no one function can be swapped."""

from recrash._patching import leave_with_advice

leave_with_advice("spconv", "import recrash.spconv in the place of spconv.pytorch, or recrash.spconv1 for spconv 1")
