"""Stopping promptly on Ctrl-C or `kill`."""

import os
import signal
import socket
import threading
import time

from lutsmith.files import discard_drafts

STOPPED = 128 + signal.SIGINT

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_GRACE_SECONDS = 1.0


def stop_on_signals() -> None:
    """Either signal unwinds the command, so that it tidies up. A command that takes too long over that is ended.

    Python acts on a signal only between its own steps, and Numba's compiler can swallow the exception, so a
    second thread keeps the deadline.
    """
    heard, sent = socket.socketpair()
    sent.setblocking(False)
    signal.set_wakeup_fd(sent.detach(), warn_on_full_buffer=False)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=_keep_deadline, args=(heard,), daemon=True).start()


def _keep_deadline(heard: socket.socket) -> None:
    while heard.recv(1)[0] not in _SIGNALS:
        pass
    time.sleep(_GRACE_SECONDS)
    discard_drafts()
    if os.isatty(2):
        os.write(2, b"\x1b[?25h\n")  # a progress bar hides the cursor
    os._exit(STOPPED)
