"""Runs inside an image: prints mindyolo's YOLOv7 loss, in graph mode and in PyNative mode."""

import json

import mindspore as ms
import numpy as np
from mindyolo.models.losses.yolov7_loss import YOLOv7Loss

ANCHORS = [[12, 16, 19, 36, 40, 28], [36, 75, 76, 55, 72, 146], [142, 110, 192, 243, 459, 401]]
STRIDES, CLASSES, SIDE = [8, 16, 32], 4, 128

random = np.random.RandomState(0)
predictions = [
    random.randn(1, 3, SIDE // stride, SIDE // stride, 5 + CLASSES).astype("float32")
    for stride in STRIDES
]
# Image, class, centre and size of each box.
boxes = np.array([[[0, 1, 0.5, 0.5, 0.2, 0.3], [0, 2, 0.3, 0.6, 0.4, 0.4]]], "float32")
images = np.zeros((1, 3, SIDE, SIDE), "float32")

losses = []
for mode in (ms.GRAPH_MODE, ms.PYNATIVE_MODE):
    ms.set_context(mode=mode, device_target="CPU")
    loss = YOLOv7Loss(0.05, 0.7, 0.3, 4.0, 0.0, 0.0, 1.0, 1.0, ANCHORS, STRIDES, CLASSES)
    total, _ = loss(tuple(map(ms.Tensor, predictions)), ms.Tensor(boxes), ms.Tensor(images))
    losses.append(float(total.asnumpy()))
print(json.dumps(losses))
