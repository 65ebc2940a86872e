"""Warps and jitter on the GPU."""

from typing import Any

import numpy as np
from numba import cuda

from lutsmith.jit.compile import DeviceArray
from lutsmith.jit.cuda import device
from lutsmith.jit.cuda.device import cuda_kernel
from lutsmith.learn.augment.augmenter import Augmenter
from lutsmith.learn.augment.jitter import Jitter, jittered
from lutsmith.learn.augment.warps import source_of
from lutsmith.learn.base.examples import Examples
from lutsmith.model import Array
from lutsmith.runtime.kernels.planes import BLOCK

_IMAGES = 32  # that share a mesh, for which one thread finds a pixel's sources once


class CudaAugmenter(Augmenter):
    def __init__(self, examples: Examples) -> None:
        self.examples, self._codes = examples, device.upload(examples.codes)

    def _warped(self, rows: Array, *settings: Any) -> DeviceArray:
        return self._varied(warp_images, rows, *device.uploaded(settings))

    def _jittered(self, rows: Array, how: Jitter) -> DeviceArray:
        return self._varied(jitter_rows, rows, Jitter(*device.uploaded(how)))

    def _varied(self, kernel: Any, rows: Array, *settings: Any) -> DeviceArray:
        varied = device.allocate((len(rows), self._codes.shape[1]), self._codes.dtype)
        device.launch(kernel, device.blocks(varied.size), self._codes, device.upload(rows), *settings, varied)
        return varied


@cuda_kernel
def warp_images(
    codes: DeviceArray,
    rows: DeviceArray,
    shape: tuple[int, int, int],
    meshes: DeviceArray,
    sharpness: float,
    result: DeviceArray,
) -> None:
    height, width, channels = shape
    for item in range(cuda.grid(1), len(rows) // _IMAGES * height * width, cuda.gridsize(1)):
        first, pixel = item // (height * width) * _IMAGES, item % (height * width)
        top, bottom, lower = source_of(meshes[first // BLOCK], pixel // width, pixel % width, shape, 0, sharpness)
        left, right, later = source_of(meshes[first // BLOCK], pixel // width, pixel % width, shape, 1, sharpness)
        for channel in range(channels):
            for index in range(first, first + _IMAGES):
                image, value = codes[rows[index]], 128
                for line, share in ((top, 16 - lower), (bottom, lower)):
                    value += share * (16 - later) * np.int64(image[(line * width + left) * channels + channel])
                    value += share * later * np.int64(image[(line * width + right) * channels + channel])
                result[index, pixel * channels + channel] = value >> 8


@cuda_kernel
def jitter_rows(codes: DeviceArray, rows: DeviceArray, how: Jitter, result: DeviceArray) -> None:
    others, ranges, noise, phases, alone, blend = how
    for item in range(cuda.grid(1), result.size, cuda.gridsize(1)):
        index, column = item // codes.shape[1], item % codes.shape[1]
        phase = phases[index]
        result[index, column] = jittered(
            np.float64(codes[rows[index], column]),
            np.float64(codes[others[index, 0], column]),
            np.float64(codes[others[index, 1], column]),
            ranges[0, column],
            ranges[1, column],
            (blend * noise[phase], blend * noise[phase + 1], alone * noise[phase + 2 + column]),
        )
