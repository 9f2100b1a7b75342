"""Python imports this as it starts. The wall clock is then off by the seconds in a file."""

import os
import threading
import time
from pathlib import Path

import time_machine

_file = Path(os.environ["FAKE_CLOCK_FILE"])
_true_time = time_machine.escape_hatch.time.time
_offset = int(_file.read_text())
_traveller = time_machine.travel(time.time() + _offset).start()


def _follow(offset):
    while _file.exists():
        if (wanted := int(_file.read_text())) != offset:
            _traveller.move_to(_true_time() + (offset := wanted))
            time.time()  # it ticks from its first reading
        time.sleep(0.1)


time.time()
threading.Thread(target=_follow, args=[_offset], daemon=True).start()
