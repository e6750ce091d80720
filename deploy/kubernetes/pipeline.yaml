# Replace this job with yours. It counts the clicks on each page.
app: clickcount
sources:
  clicks: {key: value.user, time: value.at}
steps:
  - from: clicks
    filter: value.user != "crawler"
  - key_by: value.page
  - name: clicks-per-page
    aggregate:
      clicks: {count: true}
      last_user: {last: value.user}
  - to: page-totals
