"""The data-parallel train step. It needs only JAX, Flax and Optax."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from memot_jax.ops.products import at_precision
from memot_jax.training.optimizer import build_optimizer

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from jaxtyping import Array, Float

    from memot_jax.models.protocol import Model, Params
    from memot_jax.training.schedule import Schedule

_BATCH_AXIS = "clips"  # the name of the mesh's only axis


@struct.dataclass
class TrainState:
    """The parameters and the optimizer's state. A checkpoint has a folder for each field."""

    params: Params
    optimizer: optax.OptState


class _ClipLosses(NamedTuple):
    """The loss of each of B clips, and its terms by name."""

    total: Float[Array, " B"]
    terms: dict[str, Float[Array, " B"]]


class Trainer:
    """The jitted train step of a model, which splits each batch of clips over all devices of all hosts.

    Attributes:
        model: the model that is trained.
        replicated: the sharding of the state, of which every device has a copy.
        init_state: `_init_state`, jitted. It takes the parameters, and returns a `TrainState`.
        step: `_train_step`, jitted. It takes the state, a batch, the step's number and a seed, and returns the new
            state and the metrics. It donates the old state, which cannot be used afterwards.
    """

    def __init__(self, model: Model, schedule: Schedule) -> None:
        self.model = model
        self._schedule = schedule
        self._optimizer = build_optimizer(model, schedule.config)
        # Ordering the devices by host gives each host one contiguous shard of the batch.
        devices = sorted(jax.devices(), key=lambda device: device.process_index)
        self._mesh = Mesh(devices, (_BATCH_AXIS,))
        self._batch_sharding = NamedSharding(self._mesh, PartitionSpec(_BATCH_AXIS))
        self.replicated = NamedSharding(self._mesh, PartitionSpec())
        self.init_state = jax.jit(self._init_state, in_shardings=self.replicated, out_shardings=self.replicated)
        self.step = jax.jit(
            self._train_step,
            in_shardings=(self.replicated, self._batch_sharding, self.replicated, self.replicated),
            out_shardings=self.replicated,
            donate_argnums=0,
        )

    def global_batch(self, local_batch: Mapping[str, Any]) -> dict[str, Array]:
        """Returns the whole batch as sharded arrays, given this host's shard of it."""
        return {
            name: jax.make_array_from_process_local_data(self._batch_sharding, array)
            for name, array in local_batch.items()
        }

    def state_shapes(self) -> TrainState:
        """Returns the shape and type of each array in the state, without allocating any."""
        state: TrainState = jax.eval_shape(lambda: self._init_state(self.model.init(jax.random.key(0))))
        return state

    def memory_bytes(self, batch: Mapping[str, Any]) -> int:
        """Compiles the step, and returns the bytes that it needs on each device. Only the batch's shapes are read."""
        analysis = self.step.lower(self.state_shapes(), batch, 0, 0).compile().memory_analysis()
        assert analysis
        # The new state reuses the buffers of the donated one, which are counted among both arguments and outputs.
        buffer_bytes = analysis.argument_size_in_bytes + analysis.output_size_in_bytes - analysis.alias_size_in_bytes
        return int(buffer_bytes + analysis.temp_size_in_bytes)

    def _init_state(self, params: Params) -> TrainState:
        return TrainState(params, self._optimizer.init(params))

    def _train_step(
        self, state: TrainState, batch: Mapping[str, Array], step: Array, seed: Array
    ) -> tuple[TrainState, dict[str, Array]]:
        """Updates the state once, or leaves it unchanged if the loss, the gradient or the new state is not finite.

        Args:
            state: the parameters and the optimizer's state.
            batch: the arrays of B clips, each of shape [B, ...].
            step: the number of steps taken so far. It sets the learning rate and the random key.
            seed: the run's seed. It is an argument so that runs that differ only in it share a compiled program.

        Returns:
            The new state, and the metrics. These are the scalars "loss", "loss/<term>", "gradient_norm" (before
            clipping), "learning_rate" and "finite", any others that the model logs, and "clip_losses" of shape [B].
        """
        batch_size = len(jax.tree.leaves(batch)[0])
        step_key = jax.random.fold_in(jax.random.key(seed), step)
        clip_keys = jax.random.split(step_key, batch_size)
        grads, losses = jax.shard_map(
            self._device_gradient,
            mesh=self._mesh,
            in_specs=(PartitionSpec(), PartitionSpec(_BATCH_AXIS), PartitionSpec(_BATCH_AXIS)),
            out_specs=(PartitionSpec(), PartitionSpec(_BATCH_AXIS)),
            check_vma=False,
        )(state.params, batch, clip_keys)

        learning_rate = self._schedule.learning_rate(step)
        state, gradient_norm, is_finite = self._apply_gradient(state, grads, learning_rate, losses.total)
        metrics = {
            "loss": losses.total.mean(),
            **{name if "/" in name else f"loss/{name}": term.mean() for name, term in losses.terms.items()},
            "gradient_norm": gradient_norm,
            "learning_rate": learning_rate,
            "finite": is_finite,
            "clip_losses": losses.total,
        }
        return state, metrics

    def _apply_gradient(
        self, state: TrainState, grads: Params, learning_rate: Array, losses: Array
    ) -> tuple[TrainState, Array, Array]:
        """Returns the next state, the gradient's norm, and whether all was finite. If not, the state is the old one."""
        grad_vector, unflatten = _flatten(grads)
        param_vector, _ = _flatten(state.params)
        gradient_norm = jnp.linalg.norm(grad_vector)
        updates, optimizer = self._optimizer.update(
            unflatten(grad_vector), state.optimizer, unflatten(param_vector), gradient_norm=gradient_norm
        )
        update_vector, _ = _flatten(updates)
        old = (param_vector, state.optimizer)
        new = (param_vector + learning_rate * update_vector, optimizer)

        # `optax.apply_if_finite` is not used: it checks only the gradient, and accepts NaN after too many in a row.
        is_finite = _all_finite((losses, gradient_norm, new))
        param_vector, optimizer = jax.lax.optimization_barrier(optax.tree.where(is_finite, new, old))
        return TrainState(unflatten(param_vector), optimizer), gradient_norm, is_finite

    def _device_gradient(self, params: Params, clips: Mapping[str, Array], keys: Array) -> tuple[Params, _ClipLosses]:
        """Runs on each device. Returns the mean gradient over all devices, and the losses of this device's clips."""
        gradient = jax.grad(self._mean_loss, has_aux=True)
        accumulation = self._schedule.config.accumulation

        def accumulate(total: Params, micro_batch: tuple[Mapping[str, Array], Array]) -> tuple[Params, _ClipLosses]:
            grads, losses = gradient(params, *micro_batch)
            return optax.tree.add_scale(total, 1 / accumulation, grads), losses

        if accumulation == 1:
            grads, losses = gradient(params, clips, keys)
        else:
            micro_batches = jax.tree.map(lambda array: array.reshape(accumulation, -1, *array.shape[1:]), (clips, keys))
            grads, losses = jax.lax.scan(accumulate, optax.tree.zeros_like(params), micro_batches)
            losses = jax.tree.map(jnp.ravel, losses)
        return jax.lax.pmean(grads, _BATCH_AXIS), losses

    def _mean_loss(self, params: Params, clips: Mapping[str, Array], keys: Array) -> tuple[Array, _ClipLosses]:
        """Returns the mean loss of some clips, and the loss of each."""
        clip_loss = functools.partial(self.model.loss, at_precision(params, self._schedule.config.precision))
        if len(keys) == 1:  # On a CPU, a batch axis of size 1 is slower than none.
            clip, key = jax.tree.map(lambda array: array[0], (clips, keys))
            total, terms = jax.tree.map(jnp.atleast_1d, clip_loss(clip, key))
        else:
            total, terms = jax.vmap(clip_loss)(clips, keys)
        return total.mean(), _ClipLosses(total, terms)


def _flatten(tree: Params) -> tuple[Array, Callable[[Array], Params]]:
    """Returns all of a tree's arrays as one vector, and a function that splits such a vector again.

    The barrier makes XLA store the vector. For a GPU, it would otherwise copy the whole concatenation into the update
    of each parameter, so the time to compile would grow with the square of their number.
    """
    vector, unflatten = ravel_pytree(tree)
    return jax.lax.optimization_barrier(vector), unflatten


def _all_finite(tree: Any) -> Array:
    return jnp.stack([jnp.isfinite(array).all() for array in jax.tree.leaves(tree)]).all()
