"""Eight operations of OpenCV, each of which builds a program or two and keeps their binaries."""

import os
import zlib

os.environ.setdefault("OPENCV_OPENCL_DEVICE", ":CPU|GPU:")

import cv2
import numpy as np

if not cv2.ocl.useOpenCL():
    raise SystemExit("OpenCV has found no OpenCL device")

picture = cv2.UMat(np.random.default_rng(7).integers(0, 256, (96, 160, 3), dtype=np.uint8))
grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
results = {
    "grey": grey,
    "blur": cv2.blur(grey, (5, 5)),
    "dilate": cv2.dilate(grey, np.ones((3, 3), np.uint8)),
    "threshold": cv2.threshold(grey, 100, 255, cv2.THRESH_BINARY)[1],
    "flip": cv2.flip(picture, 1),
    "enlarge": cv2.pyrUp(grey),
    "edges": cv2.Scharr(grey, cv2.CV_16S, 0, 1),
    "equalise": cv2.equalizeHist(grey),
}
for name, result in results.items():
    print(name, zlib.crc32(result.get().tobytes()))
