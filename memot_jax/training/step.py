"""The data-parallel train step. It imports only JAX, Flax and Optax."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from memot_jax.ops.products import at_precision
from memot_jax.training.optimizer import build_optimizer

if TYPE_CHECKING:
    from collections.abc import Mapping

    from jax import Array

    from memot_jax.models.protocol import Model, Params
    from memot_jax.training.schedule import Schedule


@struct.dataclass
class TrainState:
    """All that a run needs to go on, besides its step."""

    params: Params
    optimizer: optax.OptState


class Stepper:
    """Descends the mean loss of a batch of clips, which is split over all local devices."""

    def __init__(self, model: Model, schedule: Schedule) -> None:
        self._model, self._schedule = model, schedule
        self._optimizer = build_optimizer(model, schedule.config)
        self._mesh: Mesh = jax.make_mesh((jax.device_count(),), ("clips",), (AxisType.Auto,))
        self.replicated = NamedSharding(self._mesh, PartitionSpec())
        split = NamedSharding(self._mesh, PartitionSpec("clips"))
        self.start = jax.jit(self._start, out_shardings=self.replicated)
        self.step = jax.jit(
            self._step,
            in_shardings=(self.replicated, split, self.replicated),
            out_shardings=self.replicated,
            donate_argnums=0,
        )

    def memory(self, state: TrainState, batch: Mapping[str, Any]) -> int:
        """The bytes that a step needs on each device, by XLA's analysis. Only the arguments' shapes are read."""
        use = self.step.lower(state, batch, 0).compile().memory_analysis()
        assert use
        return int(
            use.argument_size_in_bytes + use.output_size_in_bytes + use.temp_size_in_bytes - use.alias_size_in_bytes
        )

    def _start(self, params: Params) -> TrainState:
        return TrainState(params, self._optimizer.init(params))

    def _step(self, state: TrainState, batch: Mapping[str, Array], step: Array) -> tuple[TrainState, dict[str, Array]]:
        """One update. If the gradient is not finite, the state stays as it was."""
        key = jax.random.fold_in(jax.random.key(self._schedule.config.seed), step)
        (loss, parts), grads = jax.shard_map(
            self._gradient,
            mesh=self._mesh,
            in_specs=(PartitionSpec(), PartitionSpec("clips"), PartitionSpec("clips")),
            out_specs=PartitionSpec(),
            check_vma=False,
        )(state.params, batch, jax.random.split(key, len(jax.tree.leaves(batch)[0])))

        rate = self._schedule.learning_rate(step)
        directions, optimizer = self._optimizer.update(grads, state.optimizer, state.params)
        updates = optax.tree.scale(rate, directions)
        norm = jnp.linalg.norm(jnp.concatenate([x.ravel() for x in jax.tree.leaves(grads)]))
        moved = TrainState(optax.apply_updates(state.params, updates), optimizer)
        state = jax.tree.map(lambda new, old: jnp.where(jnp.isfinite(norm), new, old), moved, state)
        scalars = {f"loss/{name}": value for name, value in parts.items()}
        return state, {"loss": loss, **scalars, "gradient_norm": norm, "learning_rate": rate}

    def _gradient(
        self, params: Params, clips: Mapping[str, Array], keys: Array
    ) -> tuple[tuple[Array, dict[str, Array]], Params]:
        def mean_loss(params: Params, clips: Mapping[str, Array], keys: Array) -> tuple[Array, dict[str, Array]]:
            params = at_precision(params, self._schedule.config.precision)
            if len(keys) == 1:  # without a batch axis, XLA's CPU back end has far less to transpose
                return self._model.loss(params, *jax.tree.map(lambda x: x[0], (clips, keys)))
            return jax.tree.map(jnp.mean, jax.vmap(self._model.loss, (None, 0, 0))(params, clips, keys))

        gradient, parts = jax.value_and_grad(mean_loss, has_aux=True), self._schedule.config.accumulation
        if parts == 1:
            return jax.lax.pmean(gradient(params, clips, keys), "clips")

        def add(total: Any, part: tuple[Mapping[str, Array], Array]) -> tuple[Any, None]:
            return optax.tree.add_scale(total, 1 / parts, gradient(params, *part)), None

        split = jax.tree.map(lambda x: x.reshape(parts, -1, *x.shape[1:]), (clips, keys))
        zero = optax.tree.zeros_like(jax.eval_shape(gradient, params, clips, keys))
        return jax.lax.pmean(jax.lax.scan(add, zero, split)[0], "clips")
