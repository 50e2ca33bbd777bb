"""The addresses of cameras and network streams, and how they are shown without their secrets."""

import dataclasses
import re
import sys
from pathlib import Path, PurePosixPath
from typing import Self

_REAL_TIME_SCHEMES = {"rtsp", "rtsps", "rtmp", "rtmps", "rtp", "udp"}
_CAMERA = re.compile(r"(?:/dev/video)?(?P<number>\d\d?)")
# One slash is accepted, because pathlib turns two into one. A scheme has two letters or more, unlike a Windows drive.
_URL = re.compile(r"(?P<scheme>[a-zA-Z][a-zA-Z0-9+]+)://?(?P<authority>[^/?#]*)(?P<rest>.*)", re.DOTALL)
_HOST_AND_PORT = re.compile(r"([\w.-]+|\[[\w:.%]+\]):\d+")
# Some cameras take their password in the path, as in /user=admin&password=x.sdp.
_PATH_PARAMETERS = re.compile(r"[^/]*([=&;:@]|%3[dD]).*", re.DOTALL)
_HIDDEN = "***"
_MAX_NAME_LENGTH = 100


@dataclasses.dataclass(frozen=True)
class Stream:
    """A video that is not a file. Printing it shows no password."""

    address: str = dataclasses.field(repr=False)  # as FFmpeg takes it
    label: str  # for messages
    name: str  # for its result files
    is_real_time: bool  # whether it goes on without waiting for its reader
    format: str | None = None  # FFmpeg's name for a camera's driver

    def __str__(self) -> str:
        return self.label

    @classmethod
    def parse(cls, source: str | Path) -> Self | None:
        """Returns the stream that a camera's number, a camera's device or a URL stands for. A path gives None."""
        text = str(source)
        camera = _CAMERA.fullmatch(text)
        if camera and not (text.isdecimal() and Path(text).exists()):
            number = camera["number"]
            if sys.platform == "darwin":
                return cls(number, f"camera {number}", f"camera{number}", True, "avfoundation")
            return cls(f"/dev/video{number}", f"camera {number}", f"camera{number}", True, "v4l2")
        url = _URL.fullmatch(text)
        if not url:
            return None
        scheme = url["scheme"].lower()
        host, path = _without_secrets(url["authority"], url["rest"])
        name = "" if _HIDDEN in path else re.sub(r"[^\w-]", "_", PurePosixPath(path).stem)
        return cls(
            address=f"{scheme}://{url['authority']}{url['rest']}",
            label=f"{scheme}://{host}{path}",
            name=name[:_MAX_NAME_LENGTH] or "stream",
            is_real_time=scheme in _REAL_TIME_SCHEMES,
        )


def _without_secrets(authority: str, rest: str) -> tuple[str, str]:
    """Returns a URL's host and path, without the user, the password, the query, or parameters in the path."""
    before_at, at, _ = rest.partition("@")
    at_is_in_a_parameter = "=" in before_at and _HOST_AND_PORT.fullmatch(authority)
    if at and ":" in authority and not at_is_in_a_parameter:
        # The password may hold a / or a ?, and then what looks like the host is part of it.
        return _HIDDEN, ""
    path = re.split(r"[?#]", rest)[0]
    return authority.rpartition("@")[2], _PATH_PARAMETERS.sub(_HIDDEN, path)
