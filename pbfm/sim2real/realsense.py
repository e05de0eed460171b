"""Depth from a RealSense D435i, with none of the library's filters."""

import time
from collections.abc import Iterable
from typing import Self

import numpy as np
import pyrealsense2 as rs

from pbfm.errors import UserError, require
from pbfm.sim2real.bundle import CameraModel
from pbfm.sim2real.depth import FPS, HEIGHT, WIDTH, Alignment, Image, Pinhole


def connected_cameras() -> list["rs.device"]:
    """Those on USB. The network is not searched."""
    return list(rs.context('{"dds": false}').query_devices())


class RealSense:
    """A `DepthSource`, which streams while it is entered."""

    def __init__(self, model: CameraModel, cameras: Iterable["rs.device"], serial: str | None = None) -> None:
        """Of `cameras`, use the one with this `serial` number, or the only one."""
        devices = {device.get_info(rs.camera_info.serial_number): device for device in cameras}
        require(devices, "no RealSense camera was found; is it plugged into this computer?")
        serials = [number for number in devices if serial in (None, number)]
        require(len(serials) == 1, f"name one camera with --camera-serial: {', '.join(devices)}")

        wanted = (rs.stream.depth, rs.format.z16, WIDTH, HEIGHT, FPS)
        streams = [
            (sensor, video)
            for sensor in devices[serials[0]].query_sensors()
            for video in (p.as_video_stream_profile() for p in sensor.profiles if p.is_video_stream_profile())
            if (video.stream_type(), video.format(), video.width(), video.height(), video.fps()) == wanted
        ]
        require(streams, f"camera {serials[0]} offers no {WIDTH}x{HEIGHT} depth at {FPS} Hz")
        self._sensor, self._profile = streams[0]
        intrinsics = self._profile.get_intrinsics()
        require(not any(intrinsics.coeffs), f"the depth stream must be free of distortion, but is {intrinsics}")
        self._align = Alignment(model, Pinhole(*(getattr(intrinsics, name) for name in Pinhole._fields)))
        self._newest: Image | None = None

    def __enter__(self) -> Self:
        try:
            self._sensor.open(self._profile)
            self._sensor.start(self._receive)
        except RuntimeError as error:
            raise UserError(f"the camera did not start; is another program using it? {error}") from error
        return self

    def __exit__(self, *error: object) -> None:
        self._sensor.stop()
        self._sensor.close()

    def newest(self) -> Image | None:
        return self._newest

    def _receive(self, frame: "rs.frame") -> None:
        depth = self._align(np.asanyarray(frame.get_data()), frame.as_depth_frame().get_units())
        self._newest = Image(depth, time.monotonic())
