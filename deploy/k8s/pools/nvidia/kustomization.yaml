apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base/pool
nameSuffix: -nvidia
labels:
  - pairs: {reelfarm/pool: nvidia}
    includeSelectors: true
transformers:
  - ../../base/pool-names
patches:
  - path: gpu.yaml
    target: {kind: Deployment}
configMapGenerator:
  - name: reelfarm-vulkan
    files: [headless_icd.json]
