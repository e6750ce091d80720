# Each alert fires for its fault, and stays silent in the harmless case that looks most like it.
rule_files: [alerts.yaml]
tests:
  - name: a job is down when its last ready node is, also if its series are gone
    interval: 1m
    input_series:
      - {series: 'levada_ready{app="gone", instance="a"}', values: 1 1 stale}
      - {series: 'levada_ready{app="shop", instance="b"}', values: 1 1 0x60}
      - {series: 'levada_ready{app="shop", instance="c"}', values: 1x60}
    alert_rule_test:
      - {alertname: LevadaJobDown, eval_time: 6m}
      - alertname: LevadaJobDown
        eval_time: 60m
        exp_alerts:
          - exp_labels: {app: gone, severity: critical}
            exp_annotations: {summary: "No node of gone is ready. Read the nodes' logs, and check Kafka."}
      - {alertname: LevadaNodeNotReady, eval_time: 11m}
      - alertname: LevadaNodeNotReady
        eval_time: 12m
        exp_alerts:
          - exp_labels: {app: shop, instance: b, severity: warning}
            exp_annotations: {summary: The node b of shop is not ready. Its /readyz says why.}

  - name: a node that restarts is not down
    interval: 1m
    input_series:
      - {series: 'up{job="levada", instance="a"}', values: 1 0 0 0 0}
      - {series: 'up{job="levada", instance="b"}', values: 1 1 1 0 0}
      - {series: 'up{job="other", instance="c"}', values: 0 0 0 0 0}
    alert_rule_test:
      - alertname: LevadaNodeDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {job: levada, instance: a, severity: warning}
            exp_annotations: {summary: "The node a cannot be scraped. It is down, or the token is wrong."}

  - name: stalled tasks give one alert for their stage
    interval: 1m
    input_series:
      - {series: 'levada_task_stalled_seconds{app="shop", stage="orders", partition="0"}', values: 0+60x5}
      - {series: 'levada_task_stalled_seconds{app="shop", stage="orders", partition="1"}', values: 0+60x5}
      - {series: 'levada_task_stalled_seconds{app="shop", stage="users", partition="0"}', values: 3 3 3 70 3}
    alert_rule_test:
      - {alertname: LevadaTaskStalled, eval_time: 2m}
      - alertname: LevadaTaskStalled
        eval_time: 3m
        exp_alerts:
          - exp_labels: {app: shop, stage: orders, severity: critical}
            exp_annotations: {summary: A task of shop in the stage orders makes no progress. Run levada status.}

  - name: failures add up over the nodes, and a single one is no alert
    interval: 1m
    input_series:
      - {series: 'levada_task_restarts_total{app="shop", stage="orders", instance="a"}', values: 0x7 1 2 2}
      - {series: 'levada_task_restarts_total{app="shop", stage="orders", instance="b"}', values: 0x7 1 2 2}
      - {series: 'levada_task_restarts_total{app="shop", stage="users", instance="a"}', values: 9x7 10 10 10}
    alert_rule_test:
      - alertname: LevadaTasksFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {app: shop, stage: orders, severity: warning}
            exp_annotations: {summary: Tasks of shop in the stage orders keep failing. The web page has the cause.}

  - name: lag counts only if it is large and does not shrink
    interval: 1m
    input_series:
      - {series: 'levada_task_lag_offsets{app="shop", stage="orders", partition="0"}', values: 60000+100x20}
      - {series: 'levada_task_lag_offsets{app="shop", stage="orders", partition="1"}', values: 60000+100x20}
      - {series: 'levada_task_lag_offsets{app="replay", stage="orders", partition="0"}', values: 9000000-100000x20}
      - {series: 'levada_task_lag_offsets{app="small", stage="orders", partition="0"}', values: 0+100x20}
    alert_rule_test:
      - {alertname: LevadaFallingBehind, eval_time: 14m}
      - alertname: LevadaFallingBehind
        eval_time: 15m
        exp_alerts:
          - exp_labels: {app: shop, severity: warning}
            exp_annotations: {summary: "The job shop is far behind its input, and is not catching up."}

  - name: a restore that ends is no alert
    interval: 1m
    input_series:
      - {series: 'levada_task_restore_lag_offsets{app="shop", stage="orders", partition="0"}', values: 200000x30}
      - {series: 'levada_task_restore_lag_offsets{app="shop", stage="users", partition="0"}', values: 3000000-100000x30}
    alert_rule_test:
      - alertname: LevadaRestoreBehind
        eval_time: 30m
        exp_alerts:
          - exp_labels: {app: shop, stage: orders, severity: warning}
            exp_annotations: {summary: A standby or a restoring task of shop in the stage orders stays far behind its changelog.}

  - name: one record that is left out is an alert for ten minutes, and a restart is none
    interval: 1m
    input_series:
      - {series: 'levada_records_skipped_total{app="shop", stage="orders"}', values: 0 0 1x20}
      - {series: 'levada_records_dead_lettered_total{app="shop", stage="orders"}', values: 0 0 1x20}
      - {series: 'levada_records_late_total{app="shop", stage="orders"}', values: 0 0 1x20}
      - {series: 'levada_records_late_total{app="shop", stage="users"}', values: 7 7 0x20}
    alert_rule_test:
      - alertname: LevadaRecordsSkipped
        eval_time: 2m
        exp_alerts:
          - exp_labels: {app: shop, stage: orders, severity: critical}
            exp_annotations: {summary: Records of shop failed in the stage orders and were skipped. The logs have the cause.}
      - alertname: LevadaDeadLetters
        eval_time: 2m
        exp_alerts:
          - exp_labels: {app: shop, stage: orders, severity: warning}
            exp_annotations: {summary: "Records of shop failed in the stage orders. Fix the cause, then run levada redrive."}
      - alertname: LevadaRecordsLate
        eval_time: 2m
        exp_alerts:
          - exp_labels: {app: shop, stage: orders, severity: warning}
            exp_annotations: {summary: Records of shop reached the stage orders too late to count.}
      - {alertname: LevadaRecordsSkipped, eval_time: 13m}
      - {alertname: LevadaDeadLetters, eval_time: 13m}
      - {alertname: LevadaRecordsLate, eval_time: 13m}
