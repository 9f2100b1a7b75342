import inspect
import time


def eventually(probe, *, timeout=30, every=0.05):
    """Calls `probe` until it returns something true without failing an assert, and returns that."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            if result := probe():
                return result
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        else:
            if time.monotonic() > deadline:
                source = inspect.getsource(probe).strip() if inspect.isfunction(probe) else probe
                raise AssertionError(f"Still {result!r} after {timeout} s: {source}")
        time.sleep(every)
