# promtool test rules deploy/prometheus/alerts_test.yaml
# Each case has a series that fires, at the stated minute and not the one before, and others that must not.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="flashsale",instance="a"}', values: 0x20 }
      - { series: 'up{job="flashsale",instance="b"}', values: 1 0 1x18 }
    alert_rule_test:
      - { alertname: FlashsaleNodeDown, eval_time: 0m }
      - alertname: FlashsaleNodeDown
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, job: flashsale, instance: a }
            exp_annotations: { summary: "Prometheus cannot scrape a node." }

  - interval: 1m
    input_series:
      - { series: 'flashsale_recovering{instance="a"}', values: 1x20 }
      - { series: 'flashsale_recovering{instance="b"}', values: 1x3 0x16 }
    alert_rule_test:
      - { alertname: FlashsaleRecovering, eval_time: 4m }
      - alertname: FlashsaleRecovering
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "The event log is being recovered, so nothing is sold." }

  - interval: 1m
    input_series:
      - { series: 'flashsale_ready{instance="a"}', values: 0x20 }
      - { series: 'flashsale_ready{instance="b"}', values: 1 0 1x18 }
    alert_rule_test:
      - { alertname: FlashsaleNotReady, eval_time: 0m }
      - alertname: FlashsaleNotReady
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "A node is not ready." }

  - interval: 1m
    input_series:
      - { series: 'flashsale_check_ok{instance="a",check="log"}', values: 0x20 }
      - { series: 'flashsale_check_ok{instance="b",check="log"}', values: 1x20 }
      - { series: 'flashsale_check_ok{instance="b",check="cluster"}', values: 0x20 }
    alert_rule_test:
      - { alertname: FlashsaleLogUnreachable, eval_time: 0m }
      - alertname: FlashsaleLogUnreachable
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, check: log }
            exp_annotations: { summary: "A node cannot read the event log." }

  - interval: 1m
    input_series:
      - { series: 'flashsale_check_ok{instance="a",check="log_writes"}', values: 0x20 }
      - { series: 'flashsale_check_ok{instance="b",check="log_writes"}', values: 1x20 }
    alert_rule_test:
      - { alertname: FlashsaleLogRefusesWrites, eval_time: 0m }
      - alertname: FlashsaleLogRefusesWrites
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, check: log_writes }
            exp_annotations: { summary: "Appends to the event log fail." }

  - interval: 1m
    input_series:
      - { series: 'flashsale_check_ok{job="x",instance="a",check="beacon"}', values: 0x20 }
      - { series: 'flashsale_check_ok{job="x",instance="b",check="beacon"}', values: 0x20 }
      - { series: 'flashsale_check_ok{job="x",instance="a",check="draws"}', values: 1 0 1x18 }
    alert_rule_test:
      - { alertname: FlashsaleDrawDelayed, eval_time: 0m }
      - { alertname: FlashsaleCheckFailing, eval_time: 10m }
      - alertname: FlashsaleDrawDelayed
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, job: x, check: beacon }
            exp_annotations: { summary: "A draw is overdue, so its sale sells nothing." }

  - interval: 1m
    input_series:
      - { series: 'flashsale_check_ok{instance="a",check="cluster"}', values: 0x20 }
      - { series: 'flashsale_check_ok{instance="b",check="log"}', values: 0x20 }
    alert_rule_test:
      - { alertname: FlashsaleCheckFailing, eval_time: 4m }
      - alertname: FlashsaleCheckFailing
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, check: cluster }
            exp_annotations: { summary: "A check of /readyz keeps failing." }

  - interval: 1m
    input_series:
      - { series: 'flashsale_http_purchases_total{job="a",outcome="busy"}', values: 0+1x20 }
      - { series: 'flashsale_http_purchases_total{job="a",outcome="outcome_unknown"}', values: 0+1x20 }
      - { series: 'flashsale_http_purchases_total{job="a",outcome="reserved"}', values: 0+150x20 }
      - { series: 'flashsale_http_purchases_total{job="b",outcome="busy"}', values: 0+1x20 }
      - { series: 'flashsale_http_purchases_total{job="b",outcome="sold_out"}', values: 0+150x20 }
      - { series: 'flashsale_http_purchases_total{job="idle",outcome="busy"}', values: 0x20 }
    alert_rule_test:
      - { alertname: FlashsalePurchasesFailing, eval_time: 1m }
      - alertname: FlashsalePurchasesFailing
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, job: a }
            exp_annotations: { summary: "Over 1% of purchases get 503." }

  - interval: 1m
    input_series:
      - { series: 'flashsale_http_requests_total{instance="a",code="log_damaged"}', values: 0 1x19 }
      - { series: 'flashsale_http_requests_total{instance="b",code="not_found"}', values: 0+5x20 }
    alert_rule_test:
      - { alertname: FlashsaleInternalErrors, eval_time: 0m }
      - alertname: FlashsaleInternalErrors
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, code: log_damaged }
            exp_annotations: { summary: "A node has answered 500." }

  - interval: 1m
    input_series:
      - { series: 'flashsale_append_conflicts_total{instance="a"}', values: 0+3x20 }
      - { series: 'flashsale_append_conflicts_total{instance="b"}', values: 0 9x19 }
    alert_rule_test:
      - { alertname: FlashsaleAppendConflicts, eval_time: 10m }
      - alertname: FlashsaleAppendConflicts
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "Two nodes keep writing to the same segment." }

  - interval: 1m
    input_series:
      - { series: 'flashsale_views_up{instance="a"}', values: 0x20 }
      - { series: 'flashsale_views_up{instance="b"}', values: 0 0 1x18 }
    alert_rule_test:
      - { alertname: FlashsaleViewsDown, eval_time: 1m }
      - alertname: FlashsaleViewsDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "The views' database does not answer." }

  - interval: 1m
    input_series:
      - { series: 'flashsale_projection_lag_seconds{instance="a",projection="orders"}', values: 31+60x20 }
      - { series: 'flashsale_projection_lag_seconds{instance="a",projection="stock"}', values: 29x20 }
    alert_rule_test:
      - { alertname: FlashsaleViewStalled, eval_time: 1m }
      - alertname: FlashsaleViewStalled
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, projection: orders }
            exp_annotations: { summary: "A view is over 30 s behind the log." }

  - interval: 1m
    input_series:
      - { series: 'flashsale_relay_lag_seconds{job="a",instance="1"}', values: 61+60x20 }
      - { series: 'flashsale_relay_lag_seconds{job="b",instance="1"}', values: 61+60x20 }
      - { series: 'flashsale_relay_lag_seconds{job="b",instance="2"}', values: 2x20 }
    alert_rule_test:
      - { alertname: FlashsaleRelayStalled, eval_time: 1m }
      - alertname: FlashsaleRelayStalled
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: warning, job: a }
            exp_annotations: { summary: "Events are not reaching Kafka." }

  - interval: 1m
    input_series:
      - { series: 'flashsale_payments_total{instance="a",result="rejected"}', values: 0 1x19 }
      - { series: 'flashsale_payments_total{instance="a",result="accepted"}', values: 0+9x20 }
    alert_rule_test:
      - { alertname: FlashsalePaymentsRejected, eval_time: 0m }
      - alertname: FlashsalePaymentsRejected
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, result: rejected }
            exp_annotations: { summary: "A payment from Kafka could not be applied." }

  - interval: 1m
    input_series:
      - { series: 'flashsale_webhook_lag_seconds{job="a",instance="1",webhook="dead"}', values: 61+60x20 }
      - { series: 'flashsale_webhook_lag_seconds{job="a",instance="2",webhook="dead"}', values: 61+60x20 }
      - { series: 'flashsale_webhook_lag_seconds{job="a",instance="1",webhook="live"}', values: 0x20 }
    alert_rule_test:
      - { alertname: FlashsaleWebhookStalled, eval_time: 4m }
      - alertname: FlashsaleWebhookStalled
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, job: a, webhook: dead }
            exp_annotations: { summary: "A webhook is not taking events." }

  - interval: 1m
    input_series:
      - { series: 'flashsale_webhook_skipped_total{job="a",instance="1",webhook="now"}', values: 0x2 1x30 }
      - { series: 'flashsale_webhook_skipped_total{job="a",instance="2",webhook="now"}', values: 0x2 1x30 }
      - { series: 'flashsale_webhook_skipped_total{job="a",instance="1",webhook="long-ago"}', values: 4x30 }
    alert_rule_test:
      - alertname: FlashsaleWebhookEventSkipped
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: warning, job: a, webhook: now }
            exp_annotations: { summary: "An operator has skipped an event, which a webhook's receiver now lacks." }
      - { alertname: FlashsaleWebhookEventSkipped, eval_time: 20m }

  - interval: 1m
    input_series:
      - { series: 'flashsale_data_free_bytes{instance="a"}', values: 9x20 }
      - { series: 'flashsale_data_capacity_bytes{instance="a"}', values: 100x20 }
      - { series: 'flashsale_data_free_bytes{instance="b"}', values: 11x20 }
      - { series: 'flashsale_data_capacity_bytes{instance="b"}', values: 100x20 }
    alert_rule_test:
      - { alertname: FlashsaleDiskAlmostFull, eval_time: 1m }
      - alertname: FlashsaleDiskAlmostFull
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "Under 10% of the data folder's disk is free." }

  - interval: 1m
    input_series:
      - { series: 'flashsale_purges_pending{instance="a"}', values: 1x70 }
      - { series: 'flashsale_purges_pending{instance="b"}', values: 1x30 0x39 }
      - { series: 'flashsale_purges_pending{instance="c"}', values: 0x70 }
      - { series: 'flashsale_views_purges_pending{instance="c"}', values: 1x70 }
    alert_rule_test:
      - { alertname: FlashsalePurgeStuck, eval_time: 59m }
      - alertname: FlashsalePurgeStuck
        eval_time: 60m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "A purged sale's buyers are still in the log or the views." }
          - exp_labels: { severity: warning, instance: c }
            exp_annotations: { summary: "A purged sale's buyers are still in the log or the views." }

  - interval: 1m
    input_series:
      - { series: 'flashsale_cluster_owners{instance="a"}', values: 2x20 }
      - { series: 'flashsale_cluster_members{instance="a"}', values: 3x20 }
      - { series: 'flashsale_cluster_owners{instance="b"}', values: 2 3x19 }
      - { series: 'flashsale_cluster_members{instance="b"}', values: 3x20 }
    alert_rule_test:
      - { alertname: FlashsaleNodeCutOff, eval_time: 1m }
      - alertname: FlashsaleNodeCutOff
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "A member of the cluster runs no segments." }

  - interval: 1m
    input_series:
      - { series: 'flashsale_cluster_lease_lapses_total{instance="a"}', values: 0 1x19 }
      - { series: 'flashsale_cluster_lease_lapses_total{instance="b"}', values: 4x20 }
    alert_rule_test:
      - { alertname: FlashsaleLeaseLapsed, eval_time: 0m }
      - alertname: FlashsaleLeaseLapsed
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: "A node's lease in etcd has run out." }

  - interval: 1m
    input_series:
      - { series: 'flashsale_certificate_expiry_timestamp_seconds{instance="a",use="gateway"}', values: 518400x20 }
      - { series: 'flashsale_certificate_expiry_timestamp_seconds{instance="a",use="cluster"}', values: 691200x20 }
    alert_rule_test:
      - { alertname: FlashsaleCertificateExpiring, eval_time: 9m }
      - alertname: FlashsaleCertificateExpiring
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, use: gateway }
            exp_annotations: { summary: "A certificate in use expires within a week." }

  - name: a charge that waits, and charges that are returned in time
    interval: 1m
    input_series:
      - { series: 'flashsale_charges_to_return_oldest_seconds{job="slow",instance="a"}', values: 0+60x20 0x5 }
      - { series: 'flashsale_charges_to_return_oldest_seconds{job="slow",instance="b"}', values: 0+60x20 0x5 }
      - { series: 'flashsale_charges_to_return_oldest_seconds{job="prompt",instance="c"}', values: 60+60x12 60+60x12 }
    alert_rule_test:
      - { alertname: FlashsaleChargesToReturn, eval_time: 16m }
      - alertname: FlashsaleChargesToReturn
        eval_time: 17m
        exp_alerts:
          - exp_labels: { severity: warning, job: slow }
            exp_annotations: { summary: "A charge that pays for nothing has not been refunded for 15 minutes." }
      - { alertname: FlashsaleChargesToReturn, eval_time: 21m }

  - name: a job with no target
    interval: 1m
    alert_rule_test:
      - alertname: FlashsaleNodeDown
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, job: flashsale }
            exp_annotations: { summary: "Prometheus cannot scrape a node." }
