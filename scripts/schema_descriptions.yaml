# What an editor says about each key of a job file, by the class that reads it. make_schema.py takes these.
JobSettings:
  datasets: The datasets, by name. History is kept under that name.
  defaults: Keys that each dataset gets unless it has its own. Mappings are merged.
  variables: Values for ${name}. --var and a dataset's own variables win over these.
  engine: What checks files. The default is deequ where that can run, and otherwise spark. duckdb needs no Java, and auto takes it for small files.
  parallel: How many datasets run side by side.
  spark: Spark's own settings, such as spark.driver.memory. Those of spark-submit win.
  memory_limit: A size for the process, such as 4GB. DuckDB spills to the temporary folder to stay within it.
  repository: A folder or an S3 prefix in which each run is stored.
  rule_sets: Rules that datasets share, by the name that `use` gives. Each ${name} in them is a parameter.
  plugins: Python files that define rule types of your own. They run when the job is read.
  connections: Athena, Redshift and PostgreSQL, by a name that sources use.
  webhooks: Slack or Teams channels by name. Each gets the failures of its owners, and `webhook` gets the rest.
  emr: Where `dqlib emr` runs the job.
RuleSet:
  rules: DQDL, as one text or a list of rules.
  rules_file: A file of DQDL, or a list of files, local or on S3.
  parameters: The values of the parameters that a dataset leaves out.
Use:
  set: The name of one of the job's `rule_sets`.
  with: Values for the set's parameters.
DatasetSettings:
  source: The table to check. A path, or keys that say where it is and how to read it. Not needed if Python gives a frame.
  references: Other tables, by the alias that rules use.
  rules: DQDL, as one text or a list of rules.
  rules_file: A file of DQDL, or a list of files, local or on S3.
  use: Rule sets that apply beside the dataset's own rules. Each is a name, or `set` and `with`.
  contract: A data contract in the Open Data Contract Standard v3, local or on S3.
  contract_object: Which table of the contract this is. The default is the only one, or the one of the dataset's name.
  by: Columns whose groups are judged one by one, each with its own history.
  tags: Stored with each run.
  owner: Who answers for its failures. Alerts name the owner, and `webhooks` can give each owner a channel.
  variables: Values for ${name}, over the job's.
  composite_mode: Whether `and` and `or` combine the verdicts of whole columns, or those of each row.
  outputs: Folders for the rows with their verdicts. Each run replaces their files.
  incremental: Read only the files that are new or changed, and take the others' states from the repository.
  openlineage: The table's name in OpenLineage, if not the one that follows from its source.
  dedupe: Keys, each a list of columns, whose duplicates are removed from the outputs in turn, after whole-row ones.
  filtered_rows: How a rule is listed for a row that its `where` leaves out.
  minimum_score: The run fails below this share of passed rules.
SourceSettings:
  path: A file, a folder or a glob, local or on S3. A relative path starts at the job file.
  table: database.table in the Glue Data Catalog, or a table at `catalog`, `jdbc` or `connection`.
  jdbc: A JDBC URL without a password. Needs the Spark engine.
  connection: One of the job's connections. The rules then run inside it.
  query: A SELECT in the database's own SQL, in place of `table`.
  format: By default from the extension, or else from the first bytes.
  filter: A Spark SQL condition on partition columns, or on any column of a Delta Lake, Hudi or Iceberg table.
  types: For some columns, one of string, int, bigint, double, decimal(p,s), boolean, date and timestamp.
  decimal: The decimal sign of numbers in text. By default the values show it.
  date_format: Such as dd/MM/yyyy. By default the values show it.
  century_start: The first year that a year of two digits can mean, such as 1930.
  encoding: Any Python codec, such as cp1252 or utf-16.
  null_value: One or more spellings of NULL.
  delimiter: One character, or tab. By default the header shows it.
  quote: The quoting character, or '' if quotes are plain characters.
  escape: The character that makes the next one plain.
  header: Whether the first row holds the names.
  columns: The columns' names, for a file without a header or in place of it.
  skip: The number of lines above the header. By default title lines are found.
  records: The key that holds a JSON file's list of records, such as data.items; or "." if a lone object is one row.
  sheet: The name of the workbook's sheet. It is needed if several sheets have data.
  footer: The number of rows to leave out at the end of a sheet, such as totals. Empty rows do not count.
  merged_cells: Whether a merged range's value stands in all of its cells (fill), or only in the first (empty).
  catalog_id: The account of the Glue Data Catalog.
  catalog: The URL of an Iceberg REST catalog, or the ARN of a table bucket of S3 Tables.
  warehouse: The warehouse to ask a REST catalog for.
  token_url: Where a REST catalog's OAuth client gets its token. By default from the catalog.
  scope: The OAuth scope for a REST catalog. By default "catalog".
  branch: The branch of an Iceberg table to read.
  tag: The tag of an Iceberg table to read.
  snapshot: The id of the snapshot of an Iceberg table to read.
  version: The version of a Delta Lake table to read.
  region: The Region of the catalog or of the secret.
  user: The database's user, or a REST catalog's OAuth client.
  password_env: The environment variable that holds the password, or a REST catalog's token.
  password_secret: A secret in Secrets Manager, as plain text or as JSON with username and password.
  driver: The JDBC driver's class. Known for PostgreSQL and Redshift.
  driver_jar: The JDBC driver's Maven coordinates, as group:artifact:version.
  partition_column: An integer or date column whose ranges JDBC reads side by side.
  partitions: The number of JDBC connections. By default the cores, at most 8.
OutputSettings:
  rows: A folder for all rows, with Glue's four row-level columns.
  passed: A folder for the passed rows, with the source's columns only.
  failed: A folder for the failed rows, with the rules that they fail.
  format: The format of the files.
  withhold_passed: Leaves `passed` empty when the run fails.
Connection:
  type: The kind of warehouse.
  auth: How to sign in to Redshift.
  host: The server's name.
  port: The server's port.
  database: The database to connect to.
  user: The database's user.
  password_env: The environment variable that holds the password.
  password_secret: A secret in Secrets Manager that holds the password. For the Data API, its ARN.
  sslmode: How TLS is demanded and checked.
  workgroup: Athena's workgroup, or that of Redshift Serverless.
  catalog: Athena's data catalog.
  output: The S3 prefix for Athena's query results.
  cluster: The identifier of a provisioned Redshift cluster.
  tenant: The Azure tenant.
  client_id: The Azure application's ID.
  scope: The scope of the Azure token.
  region: The Region of the warehouse and of the secret.
  timeout: Seconds after which one query is cancelled.
Emr:
  application: The EMR Serverless application's ID.
  role: The ARN of the role that the job runs as.
  staging: An S3 prefix for bundles, reports and logs.
  region: The application's Region.
  architecture: As the application has it.
  max_executors: The most executors that a job run may use.
  timeout_minutes: After this time EMR ends the job run.
  publish: Who delivers the results. caller is for a job without a route to its targets.
  spark: Spark settings for EMR alone, on top of the job's.
  tags: Tags of the job run.
  schedule: The schedule that `dqlib emr schedule` keeps in EventBridge Scheduler.
Schedule:
  name: The schedule's name, with which its run ids begin.
  when: Such as cron(0 6 * * ? *), rate(2 hours) or at(2030-01-31T06:00:00).
  timezone: The time zone of `when`, such as Europe/Berlin.
  role: The ARN of the role with which Scheduler starts the job.
