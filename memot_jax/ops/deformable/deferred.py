"""A backend that is chosen only when a program is compiled for the platform that needs it.

While a function is traced, its platform is not known yet. A choice made then would try the kernel, and take the GPU's
memory, even for a model that runs on the CPU beside it.
"""

from __future__ import annotations

import dataclasses
import functools
from typing import TYPE_CHECKING, Any

import jax
from jax.extend.core import Primitive
from jax.interpreters import mlir

if TYPE_CHECKING:
    from collections.abc import Callable

    from jaxtyping import Array

    from memot_jax.ops.deformable.bilinear import Shapes


@dataclasses.dataclass(frozen=True)
class DeferredBackend:
    """Stands for the backend that `choose` will return.

    Attributes:
        choose: takes the name of the value's type, and returns a backend.
        portable: the backend that gives the results' shapes. An exported program gets it too, as it may run anywhere.
    """

    choose: Callable[[str], Any]
    portable: Any

    def forward(self, shapes: Shapes, value: Array, *arrays: Any) -> Any:
        """Returns each head's weighted sum of samples, as `fused.forward` does."""
        return self._defer("forward", shapes, value, *arrays)

    def backward(self, shapes: Shapes, value: Array, *arrays: Any) -> Any:
        """Returns the gradients of `value` and of the corner weights, as `fused.backward` does."""
        return self._defer("backward", shapes, value, *arrays)

    def _defer(self, direction: str, shapes: Shapes, value: Array, *arrays: Any) -> Any:
        inputs, input_tree = jax.tree.flatten((value, *arrays))
        precision = value.dtype.name
        portable_pass = functools.partial(getattr(self.portable, direction), shapes)
        program, output_shapes = jax.make_jaxpr(portable_pass, return_shape=True)(value, *arrays)

        def run(*inputs: Array, for_export: bool = False) -> list[Array]:
            backend = self.portable if for_export else self.choose(precision)
            return jax.tree.leaves(getattr(backend, direction)(shapes, *jax.tree.unflatten(input_tree, inputs)))

        outputs = _deferred_call.bind(*inputs, run=run, output_types=tuple(program.out_avals))
        return jax.tree.unflatten(jax.tree.structure(output_shapes), outputs)


def _lower(context: mlir.LoweringRuleContext, *inputs: Any, run: Callable[..., Any], **_: Any) -> Any:
    for_export = context.module_context.lowering_parameters.for_export
    return mlir.lower_fun(functools.partial(run, for_export=for_export))(context, *inputs)


_deferred_call = Primitive("deferred_call")
_deferred_call.multiple_results = True
_deferred_call.def_impl(lambda *inputs, run, output_types: run(*inputs))
_deferred_call.def_abstract_eval(lambda *inputs, run, output_types: output_types)
mlir.register_lowering(_deferred_call, _lower)
