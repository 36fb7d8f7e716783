apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base/pool
nameSuffix: -intel
labels:
  - pairs: {reelfarm/pool: intel}
    includeSelectors: true
transformers:
  - ../../base/pool-names
patches:
  - path: gpu.yaml
    target: {kind: Deployment}
