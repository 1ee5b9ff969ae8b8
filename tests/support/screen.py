"""The real command in a pseudo-terminal, read as a person would see it."""

import fcntl
import os
import pty
import select
import struct
import termios
import time

import pyte


class Screen:
    def __init__(self, project, *arguments, columns=100, rows=30, env=None):
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
        self.process = project.start(
            *arguments,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env={"TERM": "xterm-256color", **(env or {})},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)
        self.screen = pyte.HistoryScreen(columns, rows, history=10_000)
        self._stream = pyte.ByteStream(self.screen)
        self.raw = b""

    def _read(self):
        """Until the output pauses, so that a frame is never seen half drawn. False at the end."""
        wait = 0.2
        while select.select([self._master], [], [], wait)[0]:
            try:
                data = os.read(self._master, 65536)
            except OSError:
                return False
            self.raw, wait = self.raw + data, 0.02
            self._stream.feed(data)
        return True

    @property
    def lines(self):
        """With what has scrolled off the top."""
        above = ["".join(row[x].data for x in range(self.screen.columns)) for row in self.screen.history.top]
        return [line.rstrip() for line in above + self.screen.display if line.strip()]

    def wait_for(self, condition):
        deadline = time.monotonic() + 60
        while not condition("\n".join(self.lines)):
            assert self._read() or condition("\n".join(self.lines)), "\n".join(self.lines)
            assert time.monotonic() < deadline, "\n".join(self.lines)
        return self.lines

    def type(self, text):
        os.write(self._master, text.encode())

    def resize(self, rows, columns):
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
        self.screen.resize(rows, columns)

    def is_back_to_normal(self, code):
        """Waits for the end, and says whether the terminal echoes and reads lines again."""
        while self._read():
            pass
        modes = termios.tcgetattr(self._master)[3]
        self.finish(code)
        return bool(modes & termios.ECHO and modes & termios.ICANON)

    def hang_up(self):
        """As when the window is closed: the kernel sends SIGHUP, and every later write fails."""
        os.close(self._master)

    def finish(self, code):
        while self._read():
            pass
        os.close(self._master)
        assert self.process.wait() == code, "\n".join(self.lines)
        return self.lines
