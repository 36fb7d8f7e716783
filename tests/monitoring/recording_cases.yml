# For `promtool test rules`. The worker c is idle.
rule_files:
  - ../../monitoring/rules/recording.yml

tests:
  - interval: 1m
    input_series:
      - series: reelfarm_steps_total{instance="a", model="m", stage="denoise", tier="coop"}
        values: 0+15x70
      - series: reelfarm_step_seconds_total{instance="a", model="m", stage="denoise", tier="coop"}
        values: 0+60x70
      - series: reelfarm_steps_total{instance="b", model="m", stage="denoise", tier="coop"}
        values: 0+45x70
      - series: reelfarm_step_seconds_total{instance="b", model="m", stage="denoise", tier="coop"}
        values: 0+45x70
      - series: reelfarm_steps_total{instance="c", model="m", stage="denoise", tier="coop"}
        values: 7x70
      - series: reelfarm_step_seconds_total{instance="c", model="m", stage="denoise", tier="coop"}
        values: 7x70
      - series: reelfarm_job_eta_timestamp_seconds{job_id="fox"}
        values: 4000x70
      - series: reelfarm_job_eta_timestamp_seconds{job_id="late"}
        values: 3000x70
      - series: reelfarm_batch_eta_timestamp_seconds{batch="night"}
        values: 7200x70
      - series: reelfarm_device_busy_seconds_total{instance="a"}
        values: 0+45x70
      - series: reelfarm_cache_lookup_bytes_total{instance="a", result="hit"}
        values: 0+45x70
      - series: reelfarm_cache_lookup_bytes_total{instance="a", result="miss"}
        values: 0+15x70
    promql_expr_test:
      - expr: model_stage_tier:reelfarm_step_seconds:mean5m + 0
        eval_time: 60m
        exp_samples:
          - {labels: '{model="m", stage="denoise", tier="coop"}', value: 1.75}
      - expr: instance:reelfarm_step_seconds:mean5m + 0
        eval_time: 60m
        exp_samples:
          - {labels: '{instance="a", model="m", stage="denoise", tier="coop"}', value: 4}
          - {labels: '{instance="b", model="m", stage="denoise", tier="coop"}', value: 1}
      - expr: job_id:reelfarm_eta_seconds:max + 0
        eval_time: 60m
        exp_samples:
          - {labels: '{job_id="fox"}', value: 400}
          - {labels: '{job_id="late"}', value: 0}
      - expr: batch:reelfarm_eta_seconds:max + 0
        eval_time: 60m
        exp_samples:
          - {labels: '{batch="night"}', value: 3600}
      - expr: instance:reelfarm_device_busy:ratio5m + 0
        eval_time: 60m
        exp_samples:
          - {labels: '{instance="a"}', value: 0.75}
      - expr: instance:reelfarm_cache_hit_bytes:ratio1h + 0
        eval_time: 60m
        exp_samples:
          - {labels: '{instance="a"}', value: 0.75}

  - name: A first decode that no scrape saw running shows for five minutes
    interval: 1m
    input_series:
      - series: reelfarm_steps_total{instance="a", model="m", stage="decode", tier="coop"}
        values: _x10 80x20
      - series: reelfarm_step_seconds_total{instance="a", model="m", stage="decode", tier="coop"}
        values: _x10 5x20
    promql_expr_test:
      - expr: instance:reelfarm_steps:increase5m + instance:reelfarm_step_seconds:increase5m
        eval_time: 10m
        exp_samples:
          - {labels: '{instance="a", model="m", stage="decode", tier="coop"}', value: 85}
      - expr: model_stage_tier:reelfarm_step_seconds:mean5m + 0
        eval_time: 14m
        exp_samples:
          - {labels: '{model="m", stage="decode", tier="coop"}', value: 0.0625}
      - expr: model_stage_tier:reelfarm_step_seconds:mean5m
        eval_time: 16m
        exp_samples: []
