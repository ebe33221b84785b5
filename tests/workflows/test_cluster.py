"""Studies on several Ray nodes, with S3 and an MLflow server, and with things dying under them. All on loopback."""

import os
import re
import secrets
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from safetensors.numpy import load_file

from features.storage import Place, local
from tests.features import trees
from tests.manual import typed
from tests.streams.scenes import save_encoder, save_timm, save_vitpose
from tests.tracking.scenes import save_tiny_detr
from tests.workflows import studies
from tests.workflows.studies import REPOSITORY, SCRIPTS, edit, family, metrics, predictions, run, start, until

pytestmark = pytest.mark.cluster

SECRET = "not-a-real-secret"


@pytest.fixture(scope="module", autouse=True)
def environment():
    with pytest.MonkeyPatch.context() as patch:
        settings = {
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_EC2_METADATA_DISABLED": "true",  # Or the S3 client may ask a cloud metadata address for its region.
            "AWS_DEFAULT_REGION": "us-east-1",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        for name, value in settings.items():
            patch.setenv(name, value)
        yield


@contextmanager
def serving(port, *command, cwd):
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "start_new_session": True}
    command = [SCRIPTS / command[0], *command[1:], "--host", "127.0.0.1", "--port", str(port)]
    server = subprocess.Popen(command, cwd=cwd, env={**os.environ, **studies.NO_TELEMETRY}, **options)
    try:
        until(lambda: studies.listening(port))
        yield
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    port = studies.free_port()
    with serving(port, "moto_server", cwd=tmp_path_factory.mktemp("s3")):
        query = f"endpoint_override=127.0.0.1:{port}&scheme=http&region=us-east-1"
        filesystem, name = Place("s3://studies", query + "&allow_bucket_creation=true").resolve()
        filesystem.create_dir(name)
        yield Place("s3://studies", query)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    nodes = subprocess.Popen(
        [SCRIPTS / "python", REPOSITORY / "tests/workflows/nodes.py"],
        cwd=tmp_path_factory.mktemp("nodes"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )

    def tell(order):
        print(order, file=nodes.stdin, flush=True)
        assert nodes.stdout.readline() == "done\n"

    yield SimpleNamespace(address=nodes.stdout.readline().strip(), process=nodes, tell=tell)
    nodes.communicate(timeout=60)


def rows_in(folder, names):
    """Of these shards together: after a crash, the same clips may lie in other files."""
    tables = []
    for name in names:
        with (folder / name).open() as file:
            tables.append(pq.read_table(file))
    return pa.concat_tables(tables).sort_by([(column, "ascending") for column in ("clip_key", "time_s", "slot")])


def assert_same_shards(store, expected, kind="shards"):
    names = [[name for name in (each / kind).files() if name.endswith(".parquet")] for each in (store, expected)]
    parts = [{name.partition("/")[0] for name in each} for each in names]
    assert parts[0] == parts[1] != set()
    for part in parts[0]:
        found, wanted = (
            rows_in(each / kind, [name for name in own if name.startswith(part)])
            for each, own in zip((store, expected), names, strict=True)
        )
        assert found.schema == wanted.schema
        for column in wanted.column_names:
            own, other = (each[column].combine_chunks() for each in (wanted, found))
            own, other = (each.flatten() if hasattr(each, "flatten") else each for each in (own, other))
            np.testing.assert_array_equal(own.to_numpy(zero_copy_only=False), other.to_numpy(zero_copy_only=False))


def test_the_demo_on_two_nodes_with_s3_and_an_mlflow_server_that_comes_late(cluster, bucket, tmp_path):
    from mlflow import MlflowClient

    port = studies.free_port()
    server = f"http://127.0.0.1:{port}"
    settings = [f"ray.address={cluster.address}", f"storage={bucket / 'demo'}", f"mlflow.tracking_uri={server}"]
    study = studies.init(tmp_path / "far", "--dataset", "demo", "--models", "hlstcm,irn", settings=settings)
    assert "the trained models are kept" in run("dvc", "repro", cwd=study, ok=False)
    with serving(port, "mlflow", "server", "--workers", "1", cwd=tmp_path):
        output = run("dvc", "repro", cwd=study)
        client = MlflowClient(server)
        runs = client.search_runs([client.get_experiment_by_name("far").experiment_id])
    assert "train" not in studies.stages_run(output)
    assert [each.info.status for each in runs] == ["FINISHED"] * 4
    assert min(summary["accuracy"] for summary in metrics(study, "demo", "hlstcm").values()) >= 0.85
    written = [path for path in (study / "work").rglob("*") if path.suffix in (".json", ".log")]
    assert SECRET not in output + str(runs) + "".join(path.read_text() for path in written)

    near = studies.init(tmp_path / "near", "--dataset", "demo", "--models", "hlstcm,irn")
    run("dvc", "repro", "extract", cwd=near)
    assert_same_shards(bucket / "demo", local(near / "store"))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return studies.skeleton_folder(tmp_path_factory.mktemp("data"), per_class=325)


def study_of(data, folder, *settings):
    quick = [*studies.QUICK, "models=irn", "training.epochs=3", "ray.cpus_per_worker=1"]
    return studies.init(folder, "--dataset", "folder", "--data", data, settings=[*quick, *settings])


@pytest.fixture(scope="module")
def undisturbed(data, tmp_path_factory):
    study = study_of(data, tmp_path_factory.mktemp("undisturbed"))
    run("dvc", "repro", cwd=study)
    return study


def assert_as_undisturbed(study, undisturbed):
    assert predictions(study, "folder", "irn") == predictions(undisturbed, "folder", "irn")
    assert_same_shards(local(study / "store"), local(undisturbed / "store"))


def named(process, part):
    found = []
    for child in family(process):
        with suppress(psutil.Error):
            found += [child] * (part in " ".join(child.cmdline()))
    return found


def stored(study, kind):
    return len(list((study / "store" / kind).rglob("[!.]*.*")))


def test_workers_and_nodes_die_while_extracting_and_training(cluster, data, undisturbed, tmp_path):
    study = study_of(data, tmp_path / "study", f"ray.address={cluster.address}", "ray.gpus_per_worker=0.5")
    driver = start("dvc", "repro", cwd=study)

    def kill(part):
        with suppress(psutil.NoSuchProcess):
            until(lambda: named(cluster.process, part))[0].kill()

    until(lambda: list(study.glob("store/scratch/*/Describe-*")))
    kill("ray::MapWorker")
    until(lambda: stored(study, "shards") >= 2)
    kill("ray::MapWorker")
    cluster.tell("replace")
    until(lambda: named(cluster.process, "ray::RayTrainWorker"))
    time.sleep(3)
    kill("ray::RayTrainWorker")
    until(lambda: stored(study, "networks"))
    cluster.tell("replace")
    finished = stored(study, "networks")
    until(lambda: stored(study, "networks") > finished + 1)
    kill("ray::RayTrainWorker")
    output, _ = driver.communicate(timeout=600)
    assert driver.returncode == 0, output
    assert_as_undisturbed(study, undisturbed)


def test_the_driver_is_killed_and_interrupted_and_finished_work_stays(data, undisturbed, tmp_path):
    study = study_of(data, tmp_path / "study")
    moments = [("shards", 1, signal.SIGINT), ("shards", 4, signal.SIGKILL)]
    moments += [("networks", 1, signal.SIGINT), ("networks", 3, signal.SIGINT), ("networks", 6, signal.SIGKILL)]
    finished = {}
    for kind, count, how in moments:
        litter, driver = set(study.glob("store/scratch/*")), start("dvc", "repro", cwd=study)
        until(lambda: stored(study, kind) >= count)  # noqa: B023
        children = family(driver)
        os.killpg(driver.pid, how)
        output, _ = driver.communicate(timeout=60)
        assert driver.returncode != 0 and "Traceback" not in output
        _, alive = psutil.wait_procs(children, timeout=60 if how == signal.SIGKILL else 10)
        assert not [each for each in alive if each.status() != psutil.STATUS_ZOMBIE]
        assert how == signal.SIGKILL or set(study.glob("store/scratch/*")) == litter  # It has cleaned up after itself.
        finished |= {path: path.stat().st_mtime_ns for path in (study / "store/networks").glob("[!.]*")}
    run("dvc", "repro", cwd=study)
    assert finished and all(path.stat().st_mtime_ns == then for path, then in finished.items())
    assert_as_undisturbed(study, undisturbed)

    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{study / 'mlflow.db'}")
    statuses = {each.info.status for each in client.search_runs([client.get_experiment_by_name("study").experiment_id])}
    assert statuses == {"KILLED", "FINISHED"}


def test_two_studies_share_a_cluster_and_one_reads_its_data_from_s3(cluster, bucket, data, undisturbed, tmp_path):
    local(data).copy_to(bucket / "clips")
    joined = f"ray.address={cluster.address}"
    both = [
        study_of(data, tmp_path / "mounted", joined, "ray.gpus_per_worker=0"),
        study_of(bucket / "clips", tmp_path / "remote", joined, f"storage={bucket / 'store'}"),
    ]
    for driver in [start("dvc", "repro", cwd=study) for study in both]:
        output, _ = driver.communicate(timeout=600)
        assert driver.returncode == 0, output
    for study in both:
        assert predictions(study, "folder", "irn") == predictions(undisturbed, "folder", "irn")


@pytest.mark.parametrize("joined", [False, True])
def test_folds_shared_under_ddp_count_every_clip_once(request, data, tmp_path, joined):
    address = [f"ray.address={request.getfixturevalue('cluster').address}"] if joined else []
    study = study_of(
        data, tmp_path / "study", "ray.share_folds=true", "ray.gpus_per_worker=0", "models=irn,fusion", *address
    )
    run("dvc", "repro", cwd=study)
    rows = predictions(study, "folder", "fusion")
    assert len(rows) == len({row["clip_id"] for row in rows}) == 650
    assert np.mean([row["label"] == row["predicted"] for row in rows]) > 0.9
    assert all(np.isfinite(each).all() for each in load_file(study / "models/folder/irn/weights.safetensors").values())


def test_nodes_without_a_gpu_decode_for_those_with_one_even_as_those_die(cluster, tmp_path):
    for number in range(40):
        trees.write_clip(tmp_path / "data" / "ab"[number % 2] / f"{number}.mp4", seed=number, frames=20)
    save_timm(tmp_path / "backbone")
    save_vitpose(tmp_path / "pose")
    networks = [f"track.detector={save_tiny_detr(tmp_path / 'detector')}", "track.confidence=0.5"]
    networks += [f"appearance.backbone={tmp_path / 'backbone'}", f"pose.model={tmp_path / 'pose'}"]
    networks += [f"scene.encoder={save_encoder(tmp_path / 'encoder')}"]
    arguments = "--dataset", "folder", "--data", tmp_path / "data"
    near = studies.init(tmp_path / "near", *arguments, settings=[*networks, "ray.cpus_per_worker=1"])
    run("dvc", "repro", "extract", cwd=near)

    far = studies.init(tmp_path / "far", *arguments, settings=[*networks, f"ray.address={cluster.address}"])
    cluster.tell("grow")
    try:
        driver = start("dvc", "repro", "extract", cwd=far)
        until(lambda: len(list(far.glob("store/scratch/*/Decode-*"))) >= 4)
        until(lambda: list(far.glob("store/scratch/*/Describe-*")))
        until(lambda: named(cluster.process, "ray::MapWorker"))[0].kill()
        until(lambda: stored(far, "tracks") == 5 and list(far.glob("store/shards/*/.*.part")), seconds=300)
        cluster.tell("replace")
        output, _ = driver.communicate(timeout=600)
    finally:
        cluster.tell("shrink")
    assert driver.returncode == 0 and "failed" not in output, output
    for kind in ("tracks", "shards"):
        assert_same_shards(local(far / "store"), local(near / "store"), kind)


def test_a_worker_that_is_given_no_gpu_sees_none(cluster, tmp_path):
    script = f"""
import os, pathlib
from workflows.cluster.session import RaySettings, ray_session
with ray_session(RaySettings({cluster.address!r}), pathlib.Path("ray.log")):
    import ray
    seen = ray.remote(lambda: os.environ.get("CUDA_VISIBLE_DEVICES"))
    found = ray.get([seen.options(num_gpus=gpus).remote() for gpus in (0, 1)])
print(found)"""
    assert "['', '0']" in run("python", "-c", script, cwd=tmp_path)


def test_a_study_waits_for_the_cluster_to_grow(cluster, data, tmp_path):
    study = study_of(data, tmp_path / "study", f"ray.address={cluster.address}", "ray.cpus_per_worker=2")
    driver = start("dvc", "repro", "extract", cwd=study)
    asked = f"import ray; ray.init({cluster.address!r}); print(ray.util.placement_group_table())"
    until(lambda: "{'CPU': 2.0}}, 'bundles_to_node_id': {0: ''}" in run("python", "-c", asked))  # An autoscaler's cue.
    cluster.tell("grow")
    try:
        output, _ = driver.communicate(timeout=300)
    finally:
        cluster.tell("shrink")
    assert driver.returncode == 0 and stored(study, "shards") == 6, output


def test_a_disk_that_fills_while_extracting_and_while_training_loses_no_finished_work(data, undisturbed, tmp_path):
    study, private = study_of(data, tmp_path / "study"), "unshare --map-root-user --mount"
    if subprocess.run(f"{private} mount -t tmpfs none {tmp_path}", shell=True, check=False).returncode:
        pytest.skip("this system lets no user mount a small disk of their own")
    shards, networks = (
        sum(info.size for info in local(undisturbed / "store" / kind).files().values())
        for kind in ("shards", "networks")
    )
    (study / "fill.sh").write_text(f"""
        mkdir store; mount -t tmpfs -o size={shards // 2} none store
        dvc repro > extracting.txt 2>&1
        mount -o remount,size={shards + networks // 2} store
        dvc repro > training.txt 2>&1
        mount -o remount,size=1G store
        dvc repro; cp -r store kept
    """)
    last = typed(f"{private} sh fill.sh; rmdir store; mv kept store", study)
    extracting, training = ((study / name).read_text() for name in ("extracting.txt", "training.txt"))
    for output in (extracting, training):
        assert "No space left" in output and "Traceback" not in output, output
    clips = [int(re.search(r"Extracting (\d+)", output)[1]) for output in (extracting, training)]
    fits = [int(re.search(r"testing (\d+) networks", output)[1]) for output in (training, last)]
    assert clips[0] > clips[1] and fits[0] > fits[1]
    assert_as_undisturbed(study, undisturbed)


def test_requests_that_cannot_be_met_fail(cluster, data, tmp_path):
    study = study_of(data, tmp_path / "study", f"ray.address={cluster.address}", "ray.wait_s=1")
    edit(study, "cpus_per_worker: 1", "cpus_per_worker: 64")
    assert "the cluster has room for 0" in run("dvc", "repro", cwd=study, ok=False)
    edit(study, cluster.address, f"127.0.0.1:{studies.free_port()}")
    assert "no cluster answers" in run("dvc", "repro", cwd=study, ok=False)


def test_a_path_that_workers_cannot_see_is_an_error_up_front(cluster, data, tmp_path):
    study = study_of(data, tmp_path / "study", f"ray.address={cluster.address}")
    run("dvc", "repro", "track", cwd=study)
    index = study / "work/index/folder.json"
    index.write_text(index.read_text().replace(str(data), "/proc/self/cwd/only-here"))  # Differs for each process.
    (study / "only-here").symlink_to(data)
    assert "cannot see /proc/self/cwd/only-here" in run("hlstcm", "stage", "extract", cwd=study, ok=False)
