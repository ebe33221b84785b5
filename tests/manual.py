"""The docs' examples, as text and as something to run."""

import os
import re
import subprocess

from tests.workflows.studies import REPOSITORY, SCRIPTS


def blocks(page, *languages):
    return re.findall(rf"^```(?:{'|'.join(languages)})\n(.*?)^```", (REPOSITORY / page).read_text(), re.S | re.M)


def typed(commands, cwd):
    """Runs lines in a shell with the environment activated, and returns what they print. The first failure ends it."""
    path = {"PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}"}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "timeout": 1500}
    script = commands.replace(" && ", "\n")  # Which -e would pass over.
    done = subprocess.run(["bash", "-ec", script], cwd=cwd, env=os.environ | path, check=False, **options)
    assert done.returncode == 0 and "Traceback" not in done.stdout, done.stdout
    return done.stdout
