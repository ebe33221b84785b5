"""Where everything lies in a study's folder. template/pipeline.yaml tells DVC the same places."""

from dataclasses import dataclass
from pathlib import Path

TEMPLATE = Path(__file__).parents[1] / "template"
PLOTS = ("confusion", "learning", "early-prediction")


@dataclass(frozen=True)
class Layout:
    root: Path
    home: Path
    """As in `Study`. What must outlive a temporary copy of the study lies here."""

    @property
    def pipeline(self) -> Path:
        return self.root / "dvc.yaml"

    @property
    def params(self) -> Path:
        return self.root / "params.yaml"

    @property
    def work(self) -> Path:
        """What stages hand to each other. It is DVC's to delete, unlike `models` and `results`."""
        return self.root / "work"

    def fingerprint(self, stage: str) -> Path:
        return self.work / "fingerprints" / f"{stage}.json"

    def index(self, dataset: str) -> Path:
        return self.work / "index" / f"{dataset}.json"

    def manifest(self, stage: str, dataset: str) -> Path:
        return self.work / stage / f"{dataset}.json"

    def sheet(self, dataset: str) -> Path:
        return self.work / "sheets" / f"{dataset}.jpg"

    def trained(self, dataset: str, model: str) -> Path:
        return self.work / "train" / dataset / f"{model}.json"

    def trained_model(self, dataset: str, model: str) -> Path:
        """The original, of which `model` is the user's copy."""
        return self.work / "train" / dataset / model / "model"

    def trained_predictions(self, dataset: str, model: str, key: str) -> Path:
        return self.work / "train" / dataset / model / "predictions" / f"{key}.parquet"

    def run_id(self, dataset: str, model: str) -> Path:
        return self.work / "evaluate" / f"{dataset}.{model}.json"

    def log(self, stage: str) -> Path:
        return self.work / "logs" / f"{stage}.log"

    def failed_clips(self, dataset: str) -> Path:
        return self.work / "logs" / f"{dataset}-failed.txt"

    @property
    def timings(self) -> Path:
        return self.work / "timings"

    @property
    def demo_draft(self) -> Path:
        return self.work / "demo-draft"

    @property
    def digests(self) -> Path:
        return self.home / "work" / "digests.json"

    def mirror(self, key: str) -> Path:
        return self.home / "work" / "mirrors" / key

    def start_copy(self, key: str) -> Path:
        """Of a model that `start_from` has named. Hidden, so that a study inside its data folder does not list it."""
        return self.home / ".start-from" / key

    @property
    def models(self) -> Path:
        return self.root / "models"

    def model(self, dataset: str, model: str) -> Path:
        return self.models / dataset / model

    @property
    def written(self) -> Path:
        """Lists the files in `models` that are ours."""
        return self.models / ".written.json"

    @property
    def set_aside(self) -> Path:
        return self.root / ".set-aside"

    @property
    def results(self) -> Path:
        return self.root / "results"

    def metrics(self, dataset: str, model: str) -> Path:
        return self.results / dataset / model / "metrics.json"

    def predictions(self, dataset: str, model: str) -> Path:
        return self.results / dataset / model / "predictions.parquet"

    def plots(self, dataset: str, model: str) -> Path:
        return self.results / dataset / model / "plots"

    def plot(self, dataset: str, model: str, name: str) -> Path:
        return self.plots(dataset, model) / f"{name}.png"

    @property
    def report(self) -> Path:
        return self.results / "report.html"

    @property
    def database(self) -> Path:
        """MLflow's, unless params.yaml names another."""
        return self.home / "mlflow.db"

    @property
    def artifacts(self) -> Path:
        return self.home / "mlruns"
