# An autoscaling GPU cluster on AWS. docs/clusters.md says what to fill in. No real cloud has run this file.
cluster_name: rlstyle
auth_mode: token
max_workers: 4
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false  # Spot instances cannot be stopped, only terminated.

auth:
  ssh_user: ubuntu

docker:
  head_image: rayproject/ray:2.61.0-py314-cpu
  worker_image: rayproject/ray:2.61.0-py314-gpu
  container_name: rlstyle

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # It runs drivers only, so all training goes to the workers.
    max_workers: 0
    node_config:
      InstanceType: m6i.xlarge
      IamInstanceProfile: {Name: rlstyle-head}
      BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 150}}]
  gpu:
    resources: {CPU: 8, GPU: 1}
    min_workers: 0
    max_workers: 4
    node_config:
      InstanceType: g5.2xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: rlstyle-worker}  # Access to the bucket that all nodes share.
      BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 150}}]

# Only the dependencies are installed. Each job brings the code, with --working-dir.
file_mounts:
  ~/constraints.txt: constraints.txt
setup_commands:
  - pip install --requirement ~/constraints.txt
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; ray start --head --port=6379 --object-manager-port=8076 --disable-usage-stats
    --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076
