apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base/pool
nameSuffix: -amd
labels:
  - pairs: {reelfarm/pool: amd}
    includeSelectors: true
transformers:
  - ../../base/pool-names
patches:
  - path: gpu.yaml
    target: {kind: Deployment}
