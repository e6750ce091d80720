app: referrers
sources:
  visits: {time: value.at}
steps:
  - key_by: host(value.referrer) ?? "direct"
  - name: visits-per-host
    aggregate:
      visits: {count: true}
  - to: referrers
