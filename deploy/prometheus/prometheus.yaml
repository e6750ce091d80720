# What to add to Prometheus' configuration. The alerts expect the job_name levada.
rule_files: [alerts.yaml]

scrape_configs:
  - job_name: levada
    scrape_interval: 15s
    authorization: {credentials_file: /etc/prometheus/levada-token}
    # Each node reports only its own tasks, so scrape them all. This finds the pods of ../kubernetes in the namespace clickcount.
    # Elsewhere, list the nodes instead: static_configs: [{targets: ["node1:8080", "node2:8080"]}]
    dns_sd_configs:
      - {names: [levada-nodes.clickcount.svc.cluster.local], type: A, port: 8080}
