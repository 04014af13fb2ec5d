# yaml-language-server: $schema=../../dqlib/job.schema.json
# A DataBrew ruleset and its recipe's "remove duplicates" steps, as a dqlib job. The employees are made up.
#
#   dqlib import databrew databrew.json --data employees.csv > rules.dqdl
#   dqlib run job.yaml --report out/report.html
#
# One ID and one address occur twice, so "Keys are unique" fails, and out/clean has 10 of the 12 rows.
datasets:
  hr:
    source: employees.csv
    rules_file: rules.dqdl
    dedupe: [[Emp ID], [SSN], [E Mail]]
    outputs: {rows: out/clean}
