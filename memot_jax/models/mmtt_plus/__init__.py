"""MMTT+, the default tracker: a small network that scores the links between tracks and detections.

One step, `step.track_frame`, goes from a frame's boxes to ids:

1. **Read the detections.** NMS across classes leaves one box on each object, and `scores` converts the scores to
   [0, 1]. `scene.SceneStatistics` updates what it knows of the video: the extent of the image, the typical box, and the
   detector's typical scores.
2. **Build the graph** (`features`). Each track is linked to its K nearest detections. Tracks, detections and links
   get features in units of box sizes and seconds, so the image's size and the frame rate do not matter.
3. **Encode** (`encoders`). The Track Encoder embeds each track, and forecasts its box as a Kalman filter would. The
   Detection Encoder embeds each detection. Where there are re-ID features, the Appearance Encoder weighs what they
   say about each link (`appearance`).
4. **Score the links** (`decoder`). In the Memory Decoder, links that have a track or a detection in common compete for
   a few rounds. It gives a probability for each link, and one for each detection of being worth a new track.
5. **Match** greedily on those probabilities.
6. **Predict** (`heads`). Given its match, each track gets the box to report, that box's expected IoU, and the
   probability that the track is worth keeping.
7. **Update the memory** (`state`). The matches give the camera's motion. A matched track stores its detection, and
   updates its `linear_fits`. An unmatched track ends if it is unlikely to return. An unmatched detection starts a
   tentative track.
8. **Report.** A tentative track can be confirmed, and given an id, from its second detection on; in a video's first
   frame it need not wait. A confirmed track is reported if its expected IoU is high enough. With no detection, that
   lasts for under a second, or for as long as another object hides it.

In a few plain cases, such as a box that has barely moved and stands alone, `rules` overrules the network.

In training, `targets.label_rollout` runs this same step over labelled clips, and records each graph with the right
answers. `loss.example_loss` trains the network on those records.

Shapes use N for track slots, D for detections, K for a track's links, T for its stored observations, and F for the
length of a re-ID feature. A box is (cx, cy, w, h). An offset is `ops.boxes.offsets` from a track's last box: the shift
in units of that box's size, then the log ratios of the sizes.
"""

from memot_jax.models.mmtt_plus.config import MMTTPlusConfig
from memot_jax.models.mmtt_plus.model import MMTTPlus

__all__ = ["MMTTPlus", "MMTTPlusConfig"]
