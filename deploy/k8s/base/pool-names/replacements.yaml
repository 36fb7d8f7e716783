apiVersion: builtin
kind: ReplacementTransformer
metadata:
  name: pool-names
replacements:
  - source: {kind: Deployment, fieldPath: metadata.name}
    targets:
      - select: {kind: ScaledObject}
        fieldPaths: [spec.scaleTargetRef.name]
  - source: {kind: Deployment, fieldPath: metadata.labels.reelfarm/pool}
    targets:
      - select: {kind: ScaledObject}
        fieldPaths: [spec.triggers.0.metadata.query]
        options: {delimiter: '"', index: 1}
