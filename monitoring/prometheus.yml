# Scrapes one farm. Prometheus reads the files of targets again whenever they change.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules/recording.yml
  - rules/alerts.yml

scrape_configs:
  - job_name: reelfarm-scheduler
    file_sd_configs:
      - files: [targets/schedulers.yml]
  - job_name: reelfarm-worker
    file_sd_configs:
      - files: [targets/workers.yml]
