# The study that `dvc repro` runs. docs/studies.md lists every setting. `auto` keeps the preset's choice.

datasets: [demo]  # demo (synthetic), folder (your own clips), recordings (untrimmed), sbu, ut, bit, cad, volleyball, ntu60, ntu120
data: {}  # where each one is, as in {sbu: /data/sbu}: a path or an s3:// address
models: [hlstcm, irn, scene, fusion]  # also baseline, co_lstsm, b1 to b4, and IRN's variants
preset: default  # default: the best per unit of compute; paper: each paper as written, which wants a GPU
seeds: [0]  # three give a spread
folds: auto  # five, or as many as your clips allow; 0 trains on all of them and tests nothing

training:
  epochs: auto  # follows from the number of clips
  learning_rate: auto
  batch_size: auto

appearance:
  backbone: auto  # any timm or DINOv2 model, by hub name or folder
pose:
  model: auto  # BlazePose; or a ViTPose model, by hub name or folder
scene:
  encoder: auto  # any X-CLIP, VideoMAE, CLIP or SigLIP model, by hub name or folder

storage: store  # shards and checkpoints; on a cluster, a shared mount or s3://bucket/prefix
ray:
  address: null  # null starts Ray on this machine; host:port joins a cluster
mlflow:
  tracking_uri: null  # null keeps the runs in mlflow.db here; or a server's address
