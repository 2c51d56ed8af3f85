# In the shape of Charmed Kubernetes: no machines, and a new one for each unit.
name: cluster
description: A cluster with two control planes.
series: jammy
applications:
  calico: {charm: calico, channel: 1.30/stable}
  containerd: {charm: containerd, channel: 1.30/stable}
  easyrsa:
    charm: easyrsa
    constraints: cores=1 mem=4G
    num_units: 1
    annotations: {gui-x: '10', gui-y: '20'}
  etcd:
    charm: etcd
    constraints: cores=2 mem=8G
    num_units: 3
    options: {channel: 3.4/stable}
  kubernetes-control-plane:
    charm: kubernetes-control-plane
    constraints: cores=2 mem=8G
    num_units: 2
  kubernetes-worker:
    charm: kubernetes-worker
    constraints: cores=4 mem=8G
    expose: true
    num_units: 3
relations:
- - etcd:certificates
  - easyrsa:client
- - calico:cni
  - kubernetes-worker:cni
