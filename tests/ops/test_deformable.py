"""Deformable attention's XLA backends, against values worked out on paper and two references in float64."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from experiments.speed import reference
from memot_jax.ops import deformable_attention

SHAPES = ((5, 7), (3, 4), (1, 2))
LEVEL_SIZES = [height * width for height, width in SHAPES]
BATCH_SIZE = 2
NUM_QUERIES = 11
NUM_HEADS = 3
HEAD_DIM = 4
NUM_POINTS = 2


def random_inputs(seed):
    """Returns a value, locations and weights in float64. Some locations lie outside the maps."""
    rng = np.random.default_rng(seed)
    value = rng.normal(size=(BATCH_SIZE, sum(LEVEL_SIZES), NUM_HEADS, HEAD_DIM))
    locations = rng.uniform(-0.3, 1.3, (BATCH_SIZE, NUM_QUERIES, NUM_HEADS, len(SHAPES), NUM_POINTS, 2))
    locations[:, :4] = locations[:, :1]  # several queries sample the same pixels
    return value, locations, rng.random(locations.shape[:-1])


def attend_with_scipy(value, locations, weights):
    output = np.zeros((BATCH_SIZE, NUM_QUERIES, NUM_HEADS, HEAD_DIM))
    levels = np.split(value, np.cumsum(LEVEL_SIZES)[:-1], axis=1)
    for image, head, channel in itertools.product(range(BATCH_SIZE), range(NUM_HEADS), range(HEAD_DIM)):
        for level, (height, width) in enumerate(SHAPES):
            feature_map = levels[level][image, :, head, channel].reshape(height, width)
            x, y = np.moveaxis(locations[image, :, head, level] * (width, height) - 0.5, -1, 0)
            samples = map_coordinates(feature_map, [y, x], order=1, mode="grid-constant")
            output[image, :, head, channel] += (samples * weights[image, :, head, level]).sum(axis=-1)
    return output.reshape(BATCH_SIZE, NUM_QUERIES, -1)


def attend(value, locations, weights, implementation="xla"):
    return deformable_attention(value, SHAPES, locations, weights, implementation=implementation)


@jax.jit
def output_and_gradients(inputs, cotangent):
    output, vjp = jax.vjp(attend, *inputs)
    return output, vjp(cotangent)


def random_cotangent(seed):
    return np.random.default_rng(seed).normal(size=(BATCH_SIZE, NUM_QUERIES, NUM_HEADS * HEAD_DIM))


@pytest.mark.parametrize(
    ("x", "y", "expected"),
    [
        (0.25, 0.25, 1),
        (0.75, 0.25, 2),
        (0.25, 0.75, 4),
        (0.5, 0.5, 15 / 4),
        (0, 0.25, 0.5),
        (1, 1, 2),
        (1e12, 0.5, 0),
        (np.nan, -np.inf, 0),
    ],
)
def test_a_sample_of_a_2x2_map_matches_the_value_on_paper(x, y, expected):
    value = jnp.array([1.0, 2, 4, 8]).reshape(1, 4, 1, 1)
    location = jnp.array([x, y]).reshape(1, 1, 1, 1, 1, 2)
    weight = jnp.ones((1, 1, 1, 1, 1))
    assert deformable_attention(value, ((2, 2),), location, weight).item() == pytest.approx(expected)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("implementation", ["xla", "packed"])
def test_edge_case_samples_match_float64_in_value_and_all_three_gradients(implementation, precision):
    # There are enough samples for the CPU to scatter their gradients in several chunks.
    inputs = reference.edge_case_inputs(batch=2, queries=203, heads=3, depth=40, points=2)
    assert reference.error(implementation, precision, inputs) < reference.TOLERANCES[precision]


def test_the_pallas_setting_falls_back_to_xla_on_a_cpu_and_lowers_to_the_kernel_for_cuda():
    inputs = random_inputs(0)
    gradients = {}
    for implementation in ("pallas", "xla"):

        def total(*inputs, implementation=implementation):
            return attend(*inputs, implementation=implementation).sum()

        locations_gradient = jax.jit(jax.grad(total, argnums=1))
        gradients[implementation] = locations_gradient(*inputs)
        cuda_program = locations_gradient.trace(*inputs).lower(lowering_platforms=("cuda",)).as_text()
        assert ("mosaic_gpu" in cuda_program) == (implementation == "pallas")
    np.testing.assert_array_equal(gradients["pallas"], gradients["xla"])


def test_the_value_matches_scipy_and_all_three_gradients_match_its_finite_differences():
    inputs = random_inputs(0)
    cotangent = random_cotangent(1)
    output, gradients = jax.device_get(output_and_gradients(inputs, cotangent))
    expected_output = attend_with_scipy(*inputs)
    np.testing.assert_allclose(output, expected_output, atol=1e-5)

    rng = np.random.default_rng(2)
    step_size = 1e-8
    for index, gradient in enumerate(gradients):
        direction = rng.normal(size=gradient.shape)
        moved_inputs = list(inputs)
        moved_inputs[index] = inputs[index] + step_size * direction
        slope = ((attend_with_scipy(*moved_inputs) - expected_output) * cotangent).sum() / step_size
        assert (gradient * direction).sum() == pytest.approx(slope, rel=1e-4)


@pytest.mark.parametrize("in_axes", [(0, 0, 0), (None, 0, 0), (0, None, None)])
def test_gradients_under_vmap_and_rematerialization_equal_those_of_a_loop(in_axes):
    seeds = range(3)
    is_mapped = [axis == 0 for axis in in_axes]
    common_inputs = random_inputs(0)
    examples = [
        tuple(own if mapped else common for own, common, mapped in zip(inputs, common_inputs, is_mapped, strict=True))
        for inputs in map(random_inputs, seeds)
    ]
    cotangents = np.stack([random_cotangent(seed) for seed in seeds])

    @jax.jit
    def mapped_output_and_gradients(*inputs):
        output, vjp = jax.vjp(jax.vmap(jax.checkpoint(attend), in_axes), *inputs)
        return output, vjp(cotangents.astype(np.float32))

    def stack(trees):
        return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)

    inputs = [stacked if mapped else stacked[0] for stacked, mapped in zip(stack(examples), is_mapped, strict=True)]
    output, gradients = mapped_output_and_gradients(*inputs)
    looped_output, looped_gradients = stack(map(output_and_gradients, examples, cotangents, strict=True))
    np.testing.assert_allclose(output, looped_output, atol=1e-4)
    for actual, looped, mapped in zip(gradients, looped_gradients, is_mapped, strict=True):
        np.testing.assert_allclose(actual, looped if mapped else looped.sum(axis=0), atol=1e-4)


def test_a_bfloat16_value_gives_a_bfloat16_output_that_is_close():
    value, locations, weights = random_inputs(2)
    output = attend(jnp.bfloat16(value), jnp.float32(locations), jnp.bfloat16(weights))
    assert output.dtype == jnp.bfloat16
    np.testing.assert_allclose(np.float32(output), attend_with_scipy(value, locations, weights), atol=0.03)


def test_shapes_that_do_not_describe_the_value_are_refused():
    value, locations, weights = random_inputs(0)
    with pytest.raises(ValueError, match="do not describe"):
        attend(value[:, 1:], locations, weights)
