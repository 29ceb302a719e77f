"""Turns ctrl+c, SIGTERM and a closed terminal into an orderly stop."""

import asyncio
import signal
from collections.abc import Callable

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def stop_on_signals(stop: Callable[[str], None]) -> None:
    for number in _SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under `nohup`
            asyncio.get_running_loop().add_signal_handler(number, stop, f"stopped by {number.name}")
