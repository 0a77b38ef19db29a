# docs/operations.md says what to do about each alert.
groups:
  - name: flashsale
    rules:
      - alert: FlashsaleNodeDown
        expr: up{job="flashsale"} == 0 or absent(up{job="flashsale"})
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "Prometheus cannot scrape a node." }

      - alert: FlashsaleNotReady
        expr: flashsale_ready == 0
        for: 1m
        labels: { severity: warning }
        annotations: { summary: "A node is not ready." }

      - alert: FlashsaleRecovering
        expr: flashsale_recovering == 1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "The event log is being recovered, so nothing is sold." }

      - alert: FlashsaleLogUnreachable
        expr: flashsale_check_ok{check="log"} == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "A node cannot read the event log." }

      - alert: FlashsaleLogRefusesWrites
        expr: flashsale_check_ok{check="log_writes"} == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "Appends to the event log fail." }

      - alert: FlashsaleDrawDelayed
        expr: max by (job, check) (flashsale_check_ok{check=~"beacon|draws"}) == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "A draw is overdue, so its sale sells nothing." }

      - alert: FlashsaleCheckFailing
        expr: flashsale_check_ok{check!~"log|log_writes|beacon|draws"} == 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "A check of /readyz keeps failing." }

      - alert: FlashsalePurchasesFailing
        expr: |
          sum by (job) (rate(flashsale_http_purchases_total{outcome=~"busy|outcome_unknown"}[2m]))
            / sum by (job) (rate(flashsale_http_purchases_total[2m])) > 0.01
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "Over 1% of purchases get 503." }

      - alert: FlashsaleInternalErrors
        expr: sum by (job, instance, code) (increase(flashsale_http_requests_total{code=~"internal_error|log_damaged"}[10m])) > 0
        labels: { severity: critical }
        annotations: { summary: "A node has answered 500." }

      - alert: FlashsaleAppendConflicts
        expr: increase(flashsale_append_conflicts_total[2m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Two nodes keep writing to the same segment." }

      - alert: FlashsaleViewsDown
        expr: flashsale_views_up == 0
        for: 2m
        labels: { severity: warning }
        annotations: { summary: "The views' database does not answer." }

      - alert: FlashsaleViewStalled
        expr: flashsale_projection_lag_seconds > 30
        for: 2m
        labels: { severity: warning }
        annotations: { summary: "A view is over 30 s behind the log." }

      - alert: FlashsaleRelayStalled
        expr: min by (job) (flashsale_relay_lag_seconds) > 60
        for: 2m
        labels: { severity: warning }
        annotations: { summary: "Events are not reaching Kafka." }

      - alert: FlashsalePaymentsRejected
        expr: increase(flashsale_payments_total{result="rejected"}[10m]) > 0
        labels: { severity: warning }
        annotations: { summary: "A payment from Kafka could not be applied." }

      - alert: FlashsaleChargesToReturn
        expr: max by (job) (flashsale_charges_to_return_oldest_seconds) > 900
        for: 1m
        labels: { severity: warning }
        annotations: { summary: "A charge that pays for nothing has not been refunded for 15 minutes." }

      - alert: FlashsaleWebhookStalled
        expr: min by (job, webhook) (flashsale_webhook_lag_seconds) > 60
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "A webhook is not taking events." }

      - alert: FlashsaleWebhookEventSkipped
        expr: max by (job, webhook) (increase(flashsale_webhook_skipped_total[15m])) > 0
        labels: { severity: warning }
        annotations: { summary: "An operator has skipped an event, which a webhook's receiver now lacks." }

      - alert: FlashsaleDiskAlmostFull
        expr: flashsale_data_free_bytes / flashsale_data_capacity_bytes < 0.1
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "Under 10% of the data folder's disk is free." }

      - alert: FlashsalePurgeStuck
        expr: flashsale_purges_pending > 0 or flashsale_views_purges_pending > 0
        for: 1h
        labels: { severity: warning }
        annotations: { summary: "A purged sale's buyers are still in the log or the views." }

      - alert: FlashsaleNodeCutOff
        expr: flashsale_cluster_owners < flashsale_cluster_members
        for: 2m
        labels: { severity: warning }
        annotations: { summary: "A member of the cluster runs no segments." }

      - alert: FlashsaleLeaseLapsed
        expr: increase(flashsale_cluster_lease_lapses_total[15m]) > 0
        labels: { severity: warning }
        annotations: { summary: "A node's lease in etcd has run out." }

      - alert: FlashsaleCertificateExpiring
        expr: flashsale_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "A certificate in use expires within a week." }
