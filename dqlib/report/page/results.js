// A dataset's verdicts: by rule, by column, by group and by run.

const statisticOf = (metric) => metric.slice(metric.lastIndexOf(".") + 1);

function verdict({ title, rule, message, status, labels }) {
  return el("div.failure",
    title && el("p", el("b", title)), el("code", rule),
    message && el(`p.message.${STATUSES[status][1]}`, message),
    Object.keys(labels ?? {}).length > 0 && el("div.row", tags(labels)));
}

function recentRuns(statuses) {
  const label = `Passed in ${statuses.filter((status) => status === "PASS").length} of the last ${statuses.length} runs`;
  const marks = statuses.map((status) => el(status ? `i.${STATUSES[status][1]}` : "i"));
  return el("div.strip", { role: "img", "aria-label": label, title: label }, marks);
}

function rulesTab({ rules, history }) {
  const measured = ({ metrics, limits }) => Object.entries(metrics).slice(0, 4).map(([name, value]) =>
    el("p.small", { title: name }, el("span.muted", statisticOf(name)), " ", figureBeside(value, limits)));
  return listing({
    what: "rules", items: rules,
    text: (rule) => [rule.title, rule.rule, rule.message, ...Object.entries(rule.labels).flat()].join(" "),
    filters: Object.entries(STATUSES).map(([status, [label]]) => [label, (rule) => rule.status === status]),
    columns: [
      { head: "Result", kind: "tight", cell: (rule) => badge(STATUSES[rule.status]) },
      { head: "Rule", kind: "wide.widest", cell: verdict },
      { head: "Measured", kind: "tight", cell: measured },
      history.times.length > 1 && { head: "Recent runs", kind: "tight", cell: (rule) => recentRuns(rule.recent) },
    ].filter(Boolean),
  });
}

function scoresTab(what, head, parts, name) {
  return listing({
    what, items: parts,
    text: (part) => [part.name, ...part.failures.map((failure) => failure.rule)].join(" "),
    filters: [["With failures", (part) => part.failures.length]],
    columns: [
      { head, kind: "name", key: (part) => part.name, cell: name },
      { head: "Score", kind: "meter", key: (part) => part.score, cell: (part) => scoreBar(part.score, part.counts) },
      { head: "Rules", kind: "right.tight", key: (part) => total(part.counts), cell: (part) => figure(total(part.counts)) },
      { head: "Not passed", kind: "wide", cell: (part) => part.failures.map(verdict) },
    ],
  });
}

const columnsTab = ({ columns }) => scoresTab("columns", "Column", columns, (column) => column.name);
const groupsTab = ({ groups }, dataset) =>
  scoresTab("groups", "Group", groups, (group) => el("a", { href: address(dataset, "metrics", group.name) }, group.name));

function runsTab({ history }) {
  const runs = history.times.map((_, run) => run).reverse();
  const reasons = (run) => history.failures[run].map((number) => history.texts[number]);
  const id = (run) => el("p.muted.small", history.ids[run], history.excluded.includes(run) && " (excluded from baselines)");
  return listing({
    what: "runs", items: runs, pageSize: 100,
    text: (run) => [moment(history.times[run]), history.ids[run], ...reasons(run)].join(" "),
    filters: Object.entries(STATES).map(([state, [label]]) => [label, (run) => history.states[run] === state]),
    columns: [
      { head: "As of (UTC)", key: (run) => run, cell: (run) => [el("b", moment(history.times[run])), id(run)] },
      { head: "State", kind: "tight", cell: (run) => badge(STATES[history.states[run]]) },
      { head: "Score", kind: "right.tight", key: (run) => history.scores[run], cell: (run) => percent(history.scores[run]) },
      { head: "Rows", kind: "right.tight", key: (run) => history.rows[run], cell: (run) => figure(history.rows[run]) },
      { head: "Not passed", kind: "wide", cell: (run) => reasons(run).map((text) => el("p", el("code", text))) },
    ],
  });
}
