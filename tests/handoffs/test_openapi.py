"""Schemathesis, against the API's own description: no 500, and no undocumented answer."""

import os
import subprocess
import sys

import pytest

from tests.cast import decide, key_of, opened

CHECKS = (
    "not_a_server_error,status_code_conformance,"
    "content_type_conformance,response_schema_conformance"
)
# FUZZ_EXAMPLES=200 makes a longer run.
EXAMPLES = os.environ.get("FUZZ_EXAMPLES", "5")


@pytest.mark.parametrize("who", ["agent", "clerk"])
def test_every_answer_is_documented(web, agent, clerk, who, tmp_path):
    ids = [opened(agent).id, decide(clerk, opened(agent)).id]
    # Real ids get past the 404s, and no request may wait.
    (tmp_path / "schemathesis.toml").write_text(f"""
        [dictionaries.ids]
        values = {[str(id) for id in ids]}
        [parameters]
        "query.wait" = 0
        "path.id" = {{ dictionary = "ids", probability = 0.8 }}
    """)
    key = key_of(agent if who == "agent" else clerk)
    argv = [sys.executable, "-m", "schemathesis.cli", "run", f"{web.url}/api/v1/openapi.json"]
    argv += ["--header", f"Authorization: Bearer {key}", "--checks", CHECKS, "--seed", "1"]
    argv += ["--phases", "fuzzing", "--max-examples", EXAMPLES, "--generation-database", "none"]
    done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "passed" in done.stdout
