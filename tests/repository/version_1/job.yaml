# The folder `quality` holds what this job stored in format 1, from 1 to 6 January 2026. It must never be rewritten.
engine: duckdb
repository: quality
datazone: {domain: dzd_1}
datasets:
  orders:
    source: orders.csv
    references: {same: orders.csv}
    datazone: {asset: a1}
    rules:
      - RowCount = last()
      - RowCount = last() where "day = '${date}'"
      - Mean "amount" = last() where "isnotnull(kind) and datediff(day, '2026-01-01') >= 0 and KIND != 'x'"
      - CustomSql "select COUNT(1) from primary where to_date(day) > date '2025-01-01'" = last()
      - ColumnValues "kind" in ["A", "b"] with threshold = last() with ignoreCase = "true"
      - ColumnLength "kind" > 0 with threshold = last()
      - ColumnDataType "day" = "DATE" with threshold = last() with format = "yyyy-MM-dd"
      - ReferentialIntegrity "kind" "same.kind" = last()
      - AggregateMatch "sum(amount)" "sum(same.amount)" = last()
      - DetectAnomalies "Sum" "amount"
      - (IsComplete "kind") and (Maximum "amount" between 0 and 99)
  kinds:
    source: orders.csv
    by: [kind]
    rules: RowCount = last()
