// Each metric over time, with its limits, failures and anomalies.

const metricTitle = (name) => name.replace(/^(Dataset\.\*|Dataset|Column|Multicolumn)\./, "")
  .replace(/\.(?:(\w+)\.Compliance|([^.]+))$/, " · $1$2");
const isShare = (name) => /\.(Compliance|Completeness|Uniqueness|UniqueValueRatio)$/.test(name);

function metricCard(series, times) {
  const latest = times.length - 1, value = series.values[latest];
  const [low, high] = [series.low, series.high].map((changes) => changes.at(-1)?.[1]);
  const [shownLow, shownHigh] = [low, high].map((limit) => limit != null && figureBeside(limit, value == null ? [] : [value]));
  const shown = figureBeside(value, [shownLow, shownHigh].filter(Boolean).map((text) => +text.replaceAll(",", "")));
  const limits = [shownLow && `lower limit ${shownLow}`, shownHigh && `upper limit ${shownHigh}`];
  const facts = [...limits, series.failed.length && `failed in ${plural(series.failed.length, "run")}`,
    series.anomalous.length && `anomalous in ${plural(series.anomalous.length, "run")}`].filter(Boolean).join(", ");
  const scope = [series.definition, series.filter && `where ${series.filter}`].filter(Boolean).join(" ");
  const isAlwaysAll = isShare(series.name) && series.values.every((share) => (share ?? 1) === 1);
  const axis = isAlwaysAll ? { range: [0, 1.05] } : {};
  return el("article.card.stack",
    el("div.row", el("h2", metricTitle(series.name)), el(`b.right${isAmiss(series, latest) ? ".ink.bad" : ""}`, shown)),
    times.length > 1 && timeChart(`${series.name} over time, now ${shown}`, times, series, axis),
    (scope || facts) && el("p.muted.small", scope && [el("code", scope), el("br")], facts));
}

const isAmiss = (series, run) => series.failed.includes(run) || series.anomalous.includes(run);

function distributionCard([name, counts]) {
  const most = Math.max(1, ...counts.map(([, count]) => count));
  return el("article.card.stack", el("h2", metricTitle(name)), shares(counts.map(([label, count]) => [label, count / most, figure(count)])));
}

function metricsTab({ series, distributions, history: { times } }, dataset, group) {
  const groups = [...new Set(series.map((each) => each.group).filter(Boolean))];
  const choose = (event) => (location.hash = address(dataset, "metrics", event.target.value));
  const options = ["", ...groups].map((name) => el("option", { value: name, selected: name === group ? "" : null }, name || "Whole table"));
  const weight = (each) => (isAmiss(each, times.length - 1) ? 2 : each.failed.length + each.anomalous.length ? 1 : 0);
  return [
    listing({
      what: "metrics", pageSize: 24,
      items: series.filter((each) => (each.group ?? "") === group).sort((a, b) => weight(b) - weight(a)),
      text: (each) => [each.name, each.definition, each.filter].join(" "),
      filters: [["With failures", (each) => each.failed.length], ["With anomalies", (each) => each.anomalous.length]],
      controls: [
        groups.length > 0 && el("select", { id: "group", "aria-label": "Group", change: choose }, options),
      ],
      card: (each) => metricCard(each, times),
    }),
    times.length > 1 && el("p.muted.small", "Dashed lines are limits, ", el("span.ink.bad", "●"), " is a failed rule, and ", el("span.ink.warn", "◆"), " an anomaly."),
    !group && distributions.length > 0 && el("div.grid", distributions.map(distributionCard)),
  ];
}
