"""A stage that fails leaves a run that says so."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from workflows.runs.client import open_runs
from workflows.study.study import Study


@contextmanager
def recorded_in_mlflow(study: Study, stage: str) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        note = {"mlflow.note.content": str(error)[:4000] or "interrupted"}
        with suppress(BaseException), open_runs(study) as runs, runs.run(stage, note):
            raise  # Ends the run as this error demands.
        raise
