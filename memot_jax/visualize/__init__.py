"""Drawing tracks: on video, in the HTML report, and as attention figures."""
