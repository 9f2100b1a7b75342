"""What the upgrade tests share."""

import re
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
# Each release that users may have, and its commit.
RELEASES = {"0.1.0": "d9edf1f"}
ATTACHMENT = b"%PDF-" + bytes(range(256))


def check_out(release, folder, *paths):
    """Writes a release's files into `folder`, from git history."""
    git = ["git", "-C", HERE.parents[1], "archive", RELEASES[release], *paths]
    archive = subprocess.run(git, capture_output=True)
    assert not archive.returncode, f"This needs the whole git history: {archive.stderr.decode()}"
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-xf", "-", "-C", folder], input=archive.stdout, check=True)
    return folder


def differences(old, new, path=""):
    """Where `new` does not hold what `old` held. A key that only `new` has is no difference."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key in new:
                yield from differences(value, new[key], f"{path}/{key}")
            else:
                yield f"{path}/{key} is gone"
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for row, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{path}/{row}")
    elif (type(old), old) != (type(new), new):
        yield f"{path} was {old!r:.500} and is {new!r:.500}"


def ok(response):
    assert response.is_success, f"{response.request.url}: {response.text}"
    return response.json()


def submit(browser, path, **fields):
    """Posts a page's form, as a person would, and follows it to the next page."""
    token = re.search(r'name="csrfmiddlewaretoken" value="([^"]+)', browser.get(path).text)[1]
    return browser.post(path, data={"csrfmiddlewaretoken": token, **fields})
