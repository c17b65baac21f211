"""Drive headless Chromium over its DevTools pipe, to see a local page as a reader does."""

import json
import os
import select
import subprocess
from contextlib import contextmanager

_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
]
_PATIENCE = 60  # seconds


class Tab:
    """``events`` are those since a page was last opened."""

    def __init__(self, process):
        self._process, self._unread, self._count, self._session = process, b"", 0, {}
        self.events = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        self._count += 1
        message = {"id": self._count, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while (answer := self._next()).get("id") != self._count:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def open(self, path, width):
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.events.clear()
        self.call("Page.navigate", url=path.resolve().as_uri())
        while not self._named("Page.loadEventFired"):
            self._next()

    def value(self, script):
        return self.call("Runtime.evaluate", expression=script, returnByValue=True)["result"][
            "value"
        ]

    def requests(self):
        """The addresses asked for, but for data that the page holds itself."""
        urls = (event["request"]["url"] for event in self._named("Network.requestWillBeSent"))
        return [url for url in urls if not url.startswith("data:")]

    def console(self):
        return self._named("Log.entryAdded", "Runtime.exceptionThrown", "Runtime.consoleAPICalled")

    def _named(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def _next(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], _PATIENCE)[0], "Chromium hangs"
            more = self._process.stdout.read(2**20)
            assert more, "Chromium has stopped"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        self.events.append(json.loads(message))
        return self.events[-1]


@contextmanager
def started(program, profile):
    """A tab in a new browser, which reads commands on descriptor 3 and answers on 4."""
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    command = [program, *_FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * as_root]
    with subprocess.Popen(
        ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *command],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
    ) as process:
        try:
            yield Tab(process)
        finally:
            process.terminate()
