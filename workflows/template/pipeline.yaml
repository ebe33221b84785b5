# `dvc repro` runs the study that params.yaml describes. Settings reach the stages through the fingerprints.
# List only single files of models/ and results/ as outputs: DVC empties a folder, your own files included.
vars:
  # The folders after $PATH find hlstcm when its environment is not activated.
  - stage: PATH="$PATH:.venv/bin:.bin" hlstcm stage

stages:
  fingerprint:
    desc: Notice changed data, settings and code
    cmd: ${stage} fingerprint
    always_changed: true
    outs: [work/fingerprints]
  index:
    desc: List clips, labels and splits
    cmd: ${stage} index
    deps: [work/fingerprints/index.json]
    outs: [work/index]
  track:
    desc: Detect and follow people
    cmd: ${stage} track
    deps: [work/fingerprints/track.json, work/index]
    outs: [work/track]
  extract:
    desc: Describe each person, into Parquet shards
    cmd: ${stage} extract
    deps: [work/fingerprints/extract.json, work/index, work/track]
    outs: [work/extract, work/sheets]
  train:
    desc: Train every model, fold and seed, and predict the test clips
    cmd: ${stage} train
    deps: [work/fingerprints/train.json, work/index, work/extract]
    outs: [work/train]
  evaluate:
    matrix:
      dataset: ${datasets}
      model: ${models}
    desc: Score the predictions and log them to MLflow
    cmd: ${stage} evaluate ${item.dataset} ${item.model}
    deps:
      - work/fingerprints/evaluate.json
      - work/index/${item.dataset}.json
      - work/train/${item.dataset}/${item.model}.json
      - work/train/${item.dataset}/${item.model}
    outs:
      - results/${item.dataset}/${item.model}/predictions.parquet
      - work/evaluate/${item.dataset}.${item.model}.json
      - models/${item.dataset}/${item.model}/model.json: {persist: true}
      - models/${item.dataset}/${item.model}/weights.safetensors: {persist: true}
    metrics:
      - results/${item.dataset}/${item.model}/metrics.json
    plots:
      - results/${item.dataset}/${item.model}/plots/confusion.png
      - results/${item.dataset}/${item.model}/plots/learning.png
      - results/${item.dataset}/${item.model}/plots/early-prediction.png
  report:
    desc: Write one page for the whole study
    cmd: ${stage} report
    deps: [work/fingerprints/report.json, work/evaluate, work/sheets]
    outs: [results/report.html]
