# A Ray cluster for hlstcm under the KubeRay operator. docs/cluster.md says how to run a study on it.
# The image is yours to build: Python 3.11, git, and this repository installed with its constraints.txt.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: hlstcm
spec:
  rayVersion: "2.61.0"
  enableInTreeAutoscaling: true
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"  # The head runs `dvc repro` and no workers.
    template:
      spec:
        containers:
          - name: head
            image: &image hlstcm:0.1.0
            env: &environment
              - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
            envFrom: &credentials  # AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, and MLflow's token if it wants one.
              - secretRef: {name: hlstcm-credentials}
            resources:
              requests: {cpu: "4", memory: 16Gi}
              limits: {cpu: "4", memory: 16Gi}
            volumeMounts:
              - {name: studies, mountPath: /studies}
        volumes:
          - name: studies
            persistentVolumeClaim: {claimName: hlstcm-studies}
  workerGroupSpecs:
    - groupName: gpu
      replicas: 1
      minReplicas: 1
      maxReplicas: 16
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: worker
              image: *image
              env: *environment
              envFrom: *credentials
              resources:  # The CPUs decode video and compute flow for the GPU.
                requests: {cpu: "16", memory: 48Gi, nvidia.com/gpu: "1"}
                limits: {cpu: "16", memory: 48Gi, nvidia.com/gpu: "1"}
    - groupName: decoders  # Optional: with `ray.decoders` set, these do the CPU side of extraction for the GPUs.
      replicas: 0
      minReplicas: 0
      maxReplicas: 16
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: decoder
              image: *image
              env: *environment
              envFrom: *credentials
              resources:
                requests: {cpu: "16", memory: 32Gi}
                limits: {cpu: "16", memory: 32Gi}
