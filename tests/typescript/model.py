import threading
from contextlib import contextmanager

from tests.client.claude import Model


class _MainByDefault(Model):
    """Follows the script `main` where the prompt names no other."""

    heard = ""

    def answer(self, request):
        self.heard += str(request["messages"])
        named = {"role": "user", "content": "TASK:main"}
        return super().answer(request | {"messages": [*request["messages"], named]})


@contextmanager
def scripted_model(home):
    """Gives the model, and a clean environment in which Claude Code talks only to it."""
    switches = "TELEMETRY", "ERROR_REPORTING", "AUTOUPDATER"
    with _MainByDefault({}) as model:
        threading.Thread(target=model.serve_forever, args=(0.02,), daemon=True).start()
        env = {f"DISABLE_{name}": "1" for name in switches} | {
            "PATH": "/usr/bin:/bin",
            "HOME": str(home),
            "TMPDIR": str(home),
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{model.server_port}",
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
        }
        try:
            yield model, env
        finally:
            model.shutdown()
