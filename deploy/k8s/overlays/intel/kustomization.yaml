apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: reelfarm
resources:
  - ../../base/farm
  - ../../pools/intel
configMapGenerator:
  - name: reelfarm
    behavior: merge
    literals:
      # A guess at the card, so that a pool has a backlog before its first worker has measured one.
      - REELFARM_POOL_PROFILE=intel=plain:15:5
