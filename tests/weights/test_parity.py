"""The imported Deformable DETR and ResNet-50 against the same models in `transformers`.

PyTorch is imported inside the tests, because the default environment collects this file without it.
"""

import copy

import jax
import numpy as np
import pytest

from memot_jax.core.errors import InputError
from memot_jax.models.deformable_detr import DeformableDetr, DetectorConfig
from memot_jax.models.memot import MeMOT, MeMOTConfig
from memot_jax.models.resnet import ResNet50
from memot_jax.weights.hub import open_checkpoint
from memot_jax.weights.pretrained import import_weights

pytestmark = pytest.mark.torch

CLASS_NAMES = {0: "N/A", 1: "person", 2: "bicycle", 3: "car"}
PERSON = 1
CAR = 3
IMAGENET_MEAN = np.float32([0.485, 0.456, 0.406])
IMAGENET_STD = np.float32([0.229, 0.224, 0.225])
CANVAS_SIZE = (150, 203)


@pytest.fixture(scope="module")
def torch_model():
    """The published architecture, with random weights."""
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.DeformableDetrConfig(id2label=CLASS_NAMES)
    model = transformers.DeformableDetrForObjectDetection(config).eval()
    with torch.no_grad():
        # Layers that start at zero or one, and default batch norm statistics, would hide a wrong import.
        for name, tensor in model.state_dict().items():
            is_embedding = "embed" in name and "_embed." not in name
            if name.endswith("running_var"):
                tensor.uniform_(0.5, 1.5)
            elif tensor.ndim == 1:
                tensor.add_(0.1 * torch.randn_like(tensor))
            elif is_embedding:
                tensor.normal_(0, 1)
            else:
                fan_in = tensor[0].numel()
                tensor.normal_(0, fan_in**-0.5)
    return model


@pytest.fixture(scope="module")
def saved_folder(torch_model, tmp_path_factory):
    """The model, saved under the published checkpoint's tensor names."""
    folder = tmp_path_factory.mktemp("deformable-detr")
    torch_model.save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize(("num_layers", "size"), [(6, CANVAS_SIZE), (6, (107, 171)), (4, (150, 90))])
def test_deformable_detr_gives_the_same_outputs_within_1e_4(torch_model, saved_folder, num_layers, size):
    import torch

    reference = copy.deepcopy(torch_model)
    for stack in (reference.model.encoder, reference.model.decoder):
        stack.layers = stack.layers[:num_layers]
    image = np.random.default_rng(0).integers(256, size=(*CANVAS_SIZE, 3), dtype=np.uint8)
    height, width = size
    mask = np.zeros(CANVAS_SIZE, bool)
    mask[:height, :width] = True
    pixels = (image / np.float32(255) - IMAGENET_MEAN) / IMAGENET_STD * mask[..., None]
    with torch.no_grad():
        expected = reference(torch.tensor(pixels.transpose(2, 0, 1)[None]), torch.tensor(mask[None]).long())

    config = DetectorConfig(encoder_layers=num_layers, decoder_layers=num_layers)
    params, _ = import_weights(MeMOT(MeMOTConfig(classes=("car", "person"), detector=config)), saved_folder)
    actual = jax.jit(DeformableDetr(config, classes=2).apply)({"params": params["detector"]}, image, np.array(size))

    def assert_close(ours, theirs):
        np.testing.assert_allclose(ours, theirs, atol=1e-4, rtol=0, equal_nan=False)

    valid = np.array(actual.pyramid.valid)
    assert valid.all() == mask.all()
    assert expected.logits[0, :, PERSON].std() > 0.05  # the outputs do depend on the query
    assert_close(actual.logits[-1], expected.logits[0][:, [CAR, PERSON]])
    assert_close(actual.boxes[-1], expected.pred_boxes[0])
    assert_close(actual.embeddings, expected.last_hidden_state[0])
    assert_close(actual.pyramid.features[valid], expected.encoder_last_hidden_state[0][valid])


def test_the_saved_reference_has_the_published_tensor_names(saved_folder):
    names = open_checkpoint(saved_folder).tensors
    assert "model.backbone.conv_encoder.model.layer4.0.downsample.1.running_var" in names
    assert "model.decoder.layers.5.self_attn.out_proj.weight" in names
    assert "model.decoder.layers.5.fc1.weight" in names


def test_the_tensor_names_of_transformers_5_import_to_the_same_parameters(torch_model, saved_folder, tmp_path):
    torch_model.save_pretrained(tmp_path, save_original_format=False)
    assert "model.decoder.layers.5.self_attn.o_proj.weight" in open_checkpoint(str(tmp_path)).tensors

    model = MeMOT(MeMOTConfig())
    actual, _ = import_weights(model, str(tmp_path))
    expected, _ = import_weights(model, saved_folder)
    jax.tree.map(np.testing.assert_array_equal, actual, expected)


def test_a_class_that_the_checkpoint_lacks_leaves_only_the_class_head_random(saved_folder):
    params, description = import_weights(MeMOT(MeMOTConfig(classes=("zebrafish",))), saved_folder)
    assert "class_head" not in params["detector"]
    assert "class head" in description


def test_a_size_that_differs_is_refused_by_name(saved_folder):
    with pytest.raises(InputError, match=r"has 8 where config.model.detector.heads is 4"):
        import_weights(MeMOT(MeMOTConfig(detector=DetectorConfig(heads=4))), saved_folder)


@pytest.mark.hub
def test_the_imagenet_backbone_gives_the_same_feature_maps():
    import torch
    import transformers

    pixels = np.random.default_rng(0).normal(size=(97, 130, 3)).astype(np.float32)
    reference = transformers.ResNetModel.from_pretrained("microsoft/resnet-50").eval()
    with torch.no_grad():
        outputs = reference(torch.tensor(pixels.transpose(2, 0, 1)[None]), output_hidden_states=True)
    expected_maps = outputs.hidden_states[2:]  # without the stem and the first stage

    params, _ = import_weights(MeMOT(MeMOTConfig()), "microsoft/resnet-50")
    actual_maps = jax.jit(ResNet50().apply)({"params": params["detector"]["backbone"]}, pixels)
    for actual, expected in zip(actual_maps, expected_maps, strict=True):
        np.testing.assert_allclose(actual, expected[0].permute(1, 2, 0), atol=1e-4, rtol=1e-4, equal_nan=False)
