"""pyopencl's own algorithms: an elementwise sum, two reductions, a scan and a filter."""

import zlib

import numpy as np
import pyopencl as cl
from pyopencl import algorithm, array

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
numbers = array.to_device(queue, np.random.default_rng(7).integers(0, 1000, 10_000, dtype=np.int32))

large, count, _ = algorithm.copy_if(numbers, "ary[i] > 500")
results = {
    "double": (numbers + numbers).get(),
    "sum": array.sum(numbers).get(),
    "largest": array.max(numbers).get(),
    "scan": array.cumsum(numbers).get(),
    "filter": large.get()[: int(count.get())],
}
for name, result in results.items():
    print(name, zlib.crc32(result.tobytes()))
