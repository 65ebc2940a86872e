import signal

# A shell starts background jobs with Ctrl-C ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """The docs' examples are the longest tests, so they go first, and no core waits for them at the end."""
    items.sort(key=lambda item: item.path.name != "test_docs.py")
