"""Users' own Spark SQL: parsed, given Spark's types, and written out for each engine with Spark's meaning."""
