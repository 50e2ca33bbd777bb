"""Our import against `transformers` 4.x with a timm backbone, whose tensor names the published checkpoint has."""

import jax
import numpy as np
import pytest

from memot_jax.core.errors import InputError
from memot_jax.models.deformable_detr import DeformableDetr, DetectorConfig
from memot_jax.models.memot import MeMOT, MeMOTConfig
from memot_jax.models.resnet import ResNet50
from memot_jax.weights.pretrained import import_weights

pytestmark = pytest.mark.torch

LABELS = {0: "N/A", 1: "person", 2: "bicycle", 3: "car"}
MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """The published architecture with random weights, and the folder that it is saved in."""
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.DeformableDetrConfig(use_pretrained_backbone=False, id2label=LABELS)
    model = transformers.DeformableDetrForObjectDetection(config).eval()
    with torch.no_grad():
        # Layers that start at zero or one, and batch-norm statistics, would hide a wrong import.
        for name, tensor in model.state_dict().items():
            if name.endswith("running_var"):
                tensor.uniform_(0.5, 1.5)
            elif tensor.ndim == 1:
                tensor.add_(0.1 * torch.randn_like(tensor))
            else:
                tensor.normal_(0, 1 if "embed" in name and "_embed." not in name else tensor[0].numel() ** -0.5)
    folder = tmp_path_factory.mktemp("deformable-detr")
    model.save_pretrained(folder)
    return model, str(folder)


@pytest.mark.parametrize(("layers", "size"), [(6, (150, 203)), (6, (107, 171)), (4, (150, 90))])
def test_deformable_detr_gives_the_same_outputs_within_1e_4(published, layers, size):
    import copy

    import torch

    theirs, folder = copy.deepcopy(published[0]), published[1]
    for stack in theirs.model.encoder, theirs.model.decoder:
        stack.layers = stack.layers[:layers]
    image = np.random.default_rng(0).integers(256, size=(150, 203, 3), dtype=np.uint8)
    mask = np.zeros(image.shape[:2], bool)
    mask[: size[0], : size[1]] = True
    pixels = ((image / np.float32(255) - MEAN) / STD * mask[..., None]).transpose(2, 0, 1)
    with torch.no_grad():
        expected = theirs(torch.tensor(pixels[None]), torch.tensor(mask[None]).long())

    config = DetectorConfig(encoder_layers=layers, decoder_layers=layers)
    params, _ = import_weights(MeMOT(MeMOTConfig(classes=("car", "person"), detector=config)), folder)
    ours = jax.jit(DeformableDetr(config, 2).apply)({"params": params["detector"]}, image, np.array(size))

    valid = np.array(ours.pyramid.valid)
    assert valid.all() == mask.all()
    assert expected.logits[0, :, 1].std() > 0.05  # the outputs do depend on the query
    for got, wanted in [
        (ours.logits[-1], expected.logits[0][:, [3, 1]]),
        (ours.boxes[-1], expected.pred_boxes[0]),
        (ours.embeddings, expected.last_hidden_state[0]),
        (ours.pyramid.features[valid], expected.encoder_last_hidden_state[0][valid]),
    ]:
        np.testing.assert_allclose(got, wanted, atol=1e-4, rtol=0, equal_nan=False)


def test_the_reference_has_the_published_tensor_names(published):
    names = published[0].state_dict()
    assert "model.backbone.conv_encoder.model.layer4.0.downsample.1.running_var" in names
    assert "model.decoder.layers.5.self_attn.out_proj.weight" in names


def test_a_class_that_coco_lacks_leaves_only_the_class_head_random(published):
    params, sentence = import_weights(MeMOT(MeMOTConfig(classes=("zebrafish",))), published[1])
    assert "class_head" not in params["detector"]
    assert "but for its class head" in sentence


def test_a_size_that_differs_is_refused_by_name(published):
    with pytest.raises(InputError, match=r"has 8 where config.model.detector.heads is 4"):
        import_weights(MeMOT(MeMOTConfig(detector=DetectorConfig(heads=4))), published[1])


@pytest.mark.hub
def test_the_imagenet_backbone_gives_the_same_feature_maps():
    import torch
    import transformers

    pixels = np.random.default_rng(0).normal(size=(97, 130, 3)).astype(np.float32)
    with torch.no_grad():
        theirs = transformers.ResNetModel.from_pretrained("microsoft/resnet-50").eval()
        expected = theirs(torch.tensor(pixels.transpose(2, 0, 1)[None]), output_hidden_states=True).hidden_states[2:]
    params, _ = import_weights(MeMOT(MeMOTConfig()), "microsoft/resnet-50")
    maps = jax.jit(ResNet50().apply)({"params": params["detector"]["backbone"]}, pixels)
    for got, wanted in zip(maps, expected, strict=True):
        np.testing.assert_allclose(got, wanted[0].permute(1, 2, 0), atol=1e-4, rtol=1e-4, equal_nan=False)
