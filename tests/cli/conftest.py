import shlex

import pytest

from cli import profiles
from support import tool, wait_until


@pytest.fixture
def shop(scratch):
    """Ten seconds of profiles.shop_rows, beside its source shop.py."""
    return profiles.save_shop(scratch)


class Terminal:
    """A command in a real terminal emulator, on a tmux server of the test's own."""

    def __init__(self, profd):
        self.profd = profd
        self.tmux = [tool("tmux"), "-u", "-f", "/dev/null", "-S", profd.root / "tmux"]

    def run(self, *args, **options):
        return self.profd.run([*self.tmux, *args], **options).stdout

    def start(self, *args, width=80, height=24, env=""):
        command = shlex.join(map(str, [self.profd.profctl_path, *args]))
        script = f'{env} {command}; echo "exit $?"; stty -a; read line'
        self.run("new-session", "-d", "-x", width, "-y", height, script)

    def press(self, *keys):
        self.run("send-keys", *keys)

    def resize(self, width, height):
        self.run("resize-window", "-x", width, "-y", height)

    def screen(self, *flags):
        return self.run("capture-pane", "-p", *flags)

    def expect(self, *texts, without=None):
        """Waits until the screen shows all the texts, and returns it."""
        shown = [""]

        def ready():
            before, shown[0] = shown[0], self.screen()
            # A screen that differs from the last may have been caught while it was being drawn.
            if shown[0] != before:
                return False
            return all(text in shown[0] for text in texts) and not (without and without in shown[0])

        try:
            wait_until(ready, f"{texts} on the screen")
        finally:
            print(shown[0])
        return shown[0]


@pytest.fixture
def terminal(profd):
    instance = Terminal(profd)
    yield instance
    instance.run("kill-server", check=False)
