"""Print this machine's best rate of complex multiply-adds, from one large matrix product on every core."""

import timeit

import numpy as np

matrix = np.ones((2048, 2048), complex)
print(2048**3 / min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=5)))
