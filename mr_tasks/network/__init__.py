"""The network and the feature encoding that CPBPNN and E-Bat share.

The kernels in kernels.py and reasons.py compile in code from vectors.py, matmul.py and lookups.py, and reasons.py also
from kernels.py. numba notices edits to a kernel's own file only, so after editing any of them, delete this folder's
`__pycache__`.
"""
