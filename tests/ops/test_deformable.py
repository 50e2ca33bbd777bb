import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from experiments.speed import reference as in_float64
from memot_jax.ops import deformable_attention

SHAPES = ((5, 7), (3, 4), (1, 2))


def random_inputs(seed, batch=2, queries=11, heads=3, depth=4, points=2):
    rng = np.random.default_rng(seed)
    value = rng.normal(size=(batch, sum(h * w for h, w in SHAPES), heads, depth))
    locations = rng.uniform(-0.3, 1.3, (batch, queries, heads, len(SHAPES), points, 2))
    locations[:, :4] = locations[:, :1]  # many samples on one cell
    return value, locations, rng.random(locations.shape[:-1])


def reference(value, locations, weights):
    """In float64, by SciPy's interpolation."""
    batch, _, heads, depth = value.shape
    out = np.zeros((batch, locations.shape[1], heads, depth))
    maps = np.split(value, np.cumsum([h * w for h, w in SHAPES])[:-1], axis=1)
    for b, head, d, level in itertools.product(*map(range, (batch, heads, depth, len(SHAPES)))):
        x, y = np.moveaxis(locations[b, :, head, level] * SHAPES[level][::-1] - 0.5, -1, 0)
        samples = map_coordinates(
            maps[level][b, :, head, d].reshape(SHAPES[level]), [y, x], order=1, mode="grid-constant"
        )
        out[b, :, head, d] += (samples * weights[b, :, head, level]).sum(axis=-1)
    return out.reshape(batch, -1, heads * depth)


def attend(value, locations, weights):
    return deformable_attention(value, SHAPES, locations, weights)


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
def test_samples_worked_out_on_paper(x, y, expected):
    value = jnp.array([1.0, 2, 4, 8]).reshape(1, 4, 1, 1)
    out = deformable_attention(value, ((2, 2),), jnp.array([x, y]).reshape(1, 1, 1, 1, 1, 2), jnp.ones((1,) * 5))
    assert out.item() == pytest.approx(expected)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("form", ["xla", "packed"])
def test_awkward_samples_match_float64_in_value_and_all_three_gradients(form, precision):
    inputs = in_float64.awkward_inputs(batch=2, queries=203, heads=3, depth=40, points=2)  # several chunks on a CPU
    assert np.max(in_float64.errors(form, precision, inputs)) < in_float64.TOLERANCES[precision]


def test_the_kernel_switch_falls_to_xla_on_a_cpu_and_lowers_to_the_kernel_for_cuda():
    def gradient(form):
        return jax.jit(jax.grad(lambda *x: deformable_attention(x[0], SHAPES, *x[1:], implementation=form).sum(), 1))

    inputs = random_inputs(0)
    np.testing.assert_array_equal(gradient("pallas")(*inputs), gradient("xla")(*inputs))
    for form in "pallas", "xla":
        text = gradient(form).trace(*inputs).lower(lowering_platforms=("cuda",)).as_text()
        assert ("mosaic_gpu" in text) == (form == "pallas")


def test_value_and_all_three_gradients_match_scipy():
    inputs, rng = random_inputs(0), np.random.default_rng(1)
    out, pull_back = jax.vjp(attend, *map(jnp.float32, inputs))
    np.testing.assert_allclose(out, reference(*inputs), atol=1e-5)
    cotangent = rng.normal(size=out.shape)
    for i, gradient in enumerate(pull_back(jnp.float32(cotangent))):
        direction, moved = rng.normal(size=gradient.shape), list(inputs)
        moved[i] = inputs[i] + 1e-8 * direction
        slope = ((reference(*moved) - reference(*inputs)) * cotangent).sum() / 1e-8
        assert (np.asarray(gradient) * direction).sum() == pytest.approx(slope, rel=1e-4)


@pytest.mark.parametrize("axes", [(0, 0, 0), (None, 0, 0), (0, None, None)])
def test_gradients_under_vmap_and_rematerialisation_equal_a_loop(axes):
    stacks = [np.stack(parts).astype("f") for parts in zip(*map(random_inputs, range(3)), strict=True)]
    inputs = [x if axis == 0 else x[0] for x, axis in zip(stacks, axes, strict=True)]

    def mapped(*args):
        return jnp.sin(jax.vmap(jax.checkpoint(attend), axes)(*args)).sum()

    def looped(*args):
        each = ([x[i] if axis == 0 else x for x, axis in zip(args, axes, strict=True)] for i in range(3))
        return sum(jnp.sin(attend(*one)).sum() for one in each)

    for got, expected in zip(*(jax.jit(jax.grad(f, (0, 1, 2)))(*inputs) for f in (mapped, looped)), strict=True):
        np.testing.assert_allclose(got, expected, atol=1e-4)


def test_bfloat16_stays_bfloat16_and_close():
    value, locations, weights = random_inputs(2)
    out = attend(jnp.bfloat16(value), jnp.float32(locations), jnp.bfloat16(weights))
    assert out.dtype == jnp.bfloat16
    np.testing.assert_allclose(np.float32(out), reference(value, locations, weights), atol=0.03)


def test_shapes_that_do_not_describe_the_value_are_refused():
    value, locations, weights = random_inputs(0)
    with pytest.raises(ValueError, match="do not describe"):
        attend(value[:, 1:], locations, weights)
