import signal

# A shell starts background jobs with Ctrl-C ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """The docs' examples are the longest tests, so they go first, and no core waits for them at the end.

    They also compile most kernels. A second worker starts halfway down the list, so there it finds tests that need few.
    """
    early = [item for item in items if "verilog" in item.path.parts or item.path.name == "test_area.py"]
    others = sorted((item for item in items if item not in early), key=lambda item: item.path.name != "test_docs.py")
    half = min(len(items) // 2, len(others))
    items[:] = others[:half] + early + others[half:]
