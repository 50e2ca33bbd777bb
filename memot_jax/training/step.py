"""The data-parallel train step. It imports only JAX, Flax and Optax."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax.sharding import Mesh, NamedSharding, PartitionSpec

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
    """Descends the mean loss of a batch of clips, which is split over all devices of all hosts."""

    def __init__(self, model: Model, schedule: Schedule) -> None:
        self.model, self._schedule = model, schedule
        self._optimizer = build_optimizer(model, schedule.config)
        # By host, so that each reads one run of the batch.
        self._mesh = Mesh(sorted(jax.devices(), key=lambda device: device.process_index), ("clips",))
        self.replicated, self._split = (NamedSharding(self._mesh, PartitionSpec(*axes)) for axes in ([], ["clips"]))
        self.start = jax.jit(self._start, in_shardings=self.replicated, out_shardings=self.replicated)
        self.step = jax.jit(
            self._step,
            in_shardings=(self.replicated, self._split, self.replicated),
            out_shardings=self.replicated,
            donate_argnums=0,
        )

    def place(self, share: Mapping[str, Any]) -> dict[str, Array]:
        """The whole batch, from this host's share of it."""
        return {name: jax.make_array_from_process_local_data(self._split, x) for name, x in share.items()}

    def shapes(self) -> TrainState:
        """A state, without its numbers."""
        state: TrainState = jax.eval_shape(lambda: self._start(self.model.init(jax.random.key(0))))
        return state

    def memory(self, batch: Mapping[str, Any]) -> int:
        """The bytes that a step needs on each device, by XLA's analysis. Only the batch's shapes are read."""
        use = self.step.lower(self.shapes(), batch, 0).compile().memory_analysis()
        assert use
        held = use.argument_size_in_bytes + use.output_size_in_bytes - use.alias_size_in_bytes
        return int(held + use.temp_size_in_bytes)

    def _start(self, params: Params) -> TrainState:
        return TrainState(params, self._optimizer.init(params))

    def _step(self, state: TrainState, batch: Mapping[str, Array], step: Array) -> tuple[TrainState, dict[str, Array]]:
        """One update. Unless its loss and all that it would store are `finite`, the state stays as it was."""
        key = jax.random.fold_in(jax.random.key(self._schedule.config.seed), step)
        grads, (losses, parts) = jax.shard_map(
            self._gradient,
            mesh=self._mesh,
            in_specs=(PartitionSpec(), PartitionSpec("clips"), PartitionSpec("clips")),
            out_specs=(PartitionSpec(), PartitionSpec("clips")),
            check_vma=False,
        )(state.params, batch, jax.random.split(key, len(jax.tree.leaves(batch)[0])))

        rate, norm = self._schedule.learning_rate(step), jnp.linalg.norm(_joined(grads))
        directions, optimizer = self._optimizer.update(grads, state.optimizer, state.params)
        moved = TrainState(optax.apply_updates(state.params, optax.tree.scale(rate, directions)), optimizer)
        finite = jnp.stack([jnp.isfinite(x).all() for x in jax.tree.leaves((losses, norm, moved))]).all()
        state = jax.tree.map(lambda new, old: jnp.where(finite, new, old), moved, state)
        scalars = {"loss": losses.mean()} | {f"loss/{name}": part.mean() for name, part in parts.items()}
        return state, scalars | {"gradient_norm": norm, "learning_rate": rate, "finite": finite, "clip_losses": losses}

    def _gradient(self, params: Params, clips: Mapping[str, Array], keys: Array) -> tuple[Params, Any]:
        """The mean gradient over all devices, and the loss and its parts for each of this one's clips."""

        def mean_loss(params: Params, clips: Mapping[str, Array], keys: Array) -> tuple[Array, Any]:
            loss = functools.partial(self.model.loss, at_precision(params, self._schedule.config.precision))
            if len(keys) == 1:  # a batch axis of one is slower on a CPU than none
                each = jax.tree.map(jnp.atleast_1d, loss(*jax.tree.map(lambda x: x[0], (clips, keys))))
            else:
                each = jax.vmap(loss)(clips, keys)
            return each[0].mean(), each

        gradient, parts = jax.grad(mean_loss, has_aux=True), self._schedule.config.accumulation

        def add(total: Params, part: tuple[Mapping[str, Array], Array]) -> tuple[Params, Any]:
            grads, each = gradient(params, *part)
            return optax.tree.add_scale(total, 1 / parts, grads), each

        if parts == 1:
            grads, each = gradient(params, clips, keys)
        else:
            split = jax.tree.map(lambda x: x.reshape(parts, -1, *x.shape[1:]), (clips, keys))
            grads, each = jax.lax.scan(add, optax.tree.zeros_like(params), split)
        return jax.lax.pmean(grads, "clips"), jax.tree.map(jnp.ravel, each)


def _joined(tree: Any) -> Array:
    return jnp.concatenate([x.ravel() for x in jax.tree.leaves(tree)])
