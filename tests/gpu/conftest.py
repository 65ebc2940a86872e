from importlib.util import find_spec

# numba-cuda has no build for macOS, nor for the newest Python.
collect_ignore_glob = [] if find_spec("numba_cuda") else ["test_*.py"]
