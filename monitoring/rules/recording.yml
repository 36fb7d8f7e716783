groups:
  - name: reelfarm-recording
    rules:
      # These series begin with a model's first task, which may be over before the next scrape.
      # increase() would never see it, so a new series counts whole.
      - record: instance:reelfarm_steps:increase5m
        expr: |
          (reelfarm_steps_total unless reelfarm_steps_total offset 5m)
            or increase(reelfarm_steps_total[5m])
      - record: instance:reelfarm_step_seconds:increase5m
        expr: |
          (reelfarm_step_seconds_total unless reelfarm_step_seconds_total offset 5m)
            or increase(reelfarm_step_seconds_total[5m])

      # Time in which no step ran counts in neither part, and leaves a gap.
      - record: model_stage_tier:reelfarm_step_seconds:mean5m
        expr: |
          sum by (model, stage, tier) (instance:reelfarm_step_seconds:increase5m)
            / (sum by (model, stage, tier) (instance:reelfarm_steps:increase5m) > 0)
      - record: instance:reelfarm_step_seconds:mean5m
        expr: instance:reelfarm_step_seconds:increase5m / (instance:reelfarm_steps:increase5m > 0)

      - record: job_id:reelfarm_eta_seconds:max
        expr: clamp_min(max by (job_id) (reelfarm_job_eta_timestamp_seconds) - time(), 0)
      - record: batch:reelfarm_eta_seconds:max
        expr: clamp_min(max by (batch) (reelfarm_batch_eta_timestamp_seconds) - time(), 0)

      - record: instance:reelfarm_device_busy:ratio5m
        expr: rate(reelfarm_device_busy_seconds_total[5m])
      - record: instance:reelfarm_cache_hit_bytes:ratio1h
        expr: |
          sum without (result) (rate(reelfarm_cache_lookup_bytes_total{result="hit"}[1h]))
            / (sum without (result) (rate(reelfarm_cache_lookup_bytes_total[1h])) > 0)
