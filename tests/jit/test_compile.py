import tempfile

from lutsmith.jit.compile import kernel


def test_a_kernel_runs_where_no_folder_is_writable(monkeypatch):
    def refuse(*arguments, **options):
        raise PermissionError

    def double(value):
        return 2 * value

    assert kernel(double).stats.cache_path is not None
    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)  # how Numba tries a folder
    uncached = kernel(double)
    assert uncached.stats.cache_path is None and uncached(21) == 42
