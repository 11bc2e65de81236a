// A sample project for the console to show: a shop with three bugs, a scripted agent, some
// workflows and a day of errors.

import { Project } from "./project.js";

const INVOICE = `# Prints an invoice's total in cents. Each line of its input is a quantity and a price.
discount=\${1:-0}
sum=0
while read -r quantity price; do
  sum=$((sum + quantity * price))
done
echo $((sum * (100 - discount) / 100))
`;

const REPORT = {
  ready: true, constraints: [], ambiguities: [], scopes: [], risk: "low", verification: ["Run the failing test."],
};

/** Each bug: its test, the commit that brings it, and the scripted agent's report and edit. */
const BUGS = {
  stock: {
    test: ["sh shop/stock.sh 5 5", "0"],
    commit: ["Refuse orders that exceed the stock", "sed -i 's/-le/-lt/' shop/stock.sh"],
    edit: "sed -i 's/-lt/-le/' shop/stock.sh",
    report: {
      summary: "Allow an order for the last items in stock", pattern: "off-by-one", files: ["shop/stock.sh"],
      root_cause: "The comparison is `-lt`, so an order for exactly the stock is refused.",
      proposed_fix: "Compare with `-le`.", acceptance: ["An order for all of the stock leaves 0."],
    },
  },
  tax: {
    test: ["sh shop/tax.sh 1000", "190"],
    commit: ["Raise the standard rate of tax", "sed -i 's/19/21/' shop/tax.sh"],
    edit: "sed -i 's/190/210/g' tests/tax.sh; sed -i '1s/.*/# The standard rate is 21%./' shop/tax.sh",
    report: {
      summary: "Expect the new rate of tax in its test", pattern: "stale-expectation", risk: "medium", files: ["shop/tax.sh", "tests/tax.sh"],
      root_cause: "The rate was raised on purpose, and the test still expects the old one.",
      proposed_fix: "Expect 210, and state the rate in the script.", acceptance: ["The test passes at 21%."],
    },
  },
  invoice: {
    test: ["printf '3 333\\n3 333\\n' | sh shop/invoice.sh 10", "1798"],
    commit: ["Apply the discount to each line", "sed -i 's|quantity \\* price|quantity * (price * (100 - discount) / 100)|; s|^echo.*|echo $sum|' shop/invoice.sh"],
    edit: "sed -i 's|quantity \\* (.*100)|quantity * price|; s|^echo.*|echo $((sum * (100 - discount) / 100))|' shop/invoice.sh",
    report: {
      summary: "Round the discount once, on the invoice's total", pattern: "rounding-per-item", files: ["shop/invoice.sh"],
      root_cause: "The discount is rounded down on each unit price, so a fraction of a cent is lost for every item.",
      proposed_fix: "Sum the lines at full price, then apply `discount` to the total.",
      acceptance: ["Six items at 333 cents with 10% off come to 1798.", "An invoice without a discount is unchanged."],
    },
  },
};

/** The agent takes the bug whose test the prompt names first, the word after that test, and the hint in a maintainer's answer. */
const AGENT_READS = `prompt=$(cat)
bug=$(echo "$prompt" | grep -o 'sh tests/[a-z]*' | sed -n '1s|.*/||p')
word=$(echo "$prompt" | grep -o 'sh tests/[a-z.]* *[a-z]*' | sed -n '1s|.* ||p')
hint=$(echo "$prompt" | sed -n '/^## The maintainer.s answer/,$p' | grep -o 'hint-[a-z]*')
`;
/** It puts a hint in its report or its patch. Two words make it fail. */
const AGENT_ACTS = `case $MENDLOOP_ROLE:$word in
  triage:unsure) sed 's/"ready":true/"ready":false/' "$(dirname "$0")/$bug.json" > "$MENDLOOP_RESULT" ;;
  triage:*) sed "s/\\"summary\\":\\"/&\${hint:+$hint: }/" "$(dirname "$0")/$bug.json" > "$MENDLOOP_RESULT" ;;
  action:idle) echo "# Looked at." >> "shop/$bug.sh" ;;
  action:*) $bug; [ -z "$hint" ] || echo "# $hint" >> "shop/$bug.sh" ;;
esac
`;

const WORKFLOWS = {
  "nightly-report": `description = "Exports the day's orders, and publishes them once someone has signed off."
title = "Orders for {{ inputs.region }}"
on = { cron = "0 2 * * 1-5", timezone = "Europe/Berlin" }
inputs.region = { default = "eu", description = "whose orders to export" }
inputs.notify = { default = true }
steps.prepare.run = "echo 'Connected to the warehouse.'"
steps.orders = { needs = ["prepare"], run = "sleep 0.3; echo '{\\"rows\\": 1284}'" }
steps.refunds = { needs = ["prepare"], run = "sleep 0.1; echo 'Exported 31 refunds.'" }
steps.enough = { needs = ["orders", "refunds"], uses = "gate", with.rules = [{ that = "steps.orders.json.rows > 0", else = "the export is empty" }] }
steps.sign_off = { needs = ["enough"], uses = "approval", with.summary = "Publish {{ steps.orders.json.rows }} orders for {{ inputs.region }}?" }
steps.publish = { needs = ["sign_off", "prepare"], run = "echo Published." }
`,
  reindex: `description = "Rebuilds the search index."
steps.snapshot.run = "echo 'Took a snapshot.'"
steps.build = { needs = ["snapshot"], run = "echo 'Indexing products.'; until [ -e ../more ]; do sleep 0.1; done; echo 'Indexing reviews.'; sleep 600" }
steps.swap = { needs = ["build"], run = "echo Swapped." }
`,
  "sync-prices": `description = "Copies prices from each supplier."
on.cron = "0 0 1 1 *"
steps.fetch = { for_each = ["north", "south"], run = ["echo", "Fetched {{ item }}."] }
steps.load = { needs = ["fetch"], retry = { attempts = 2, backoff = "200ms" }, run = "test -e ../prices || { echo 'prices: connection refused' >&2; exit 7; }" }
steps.announce = { needs = ["load"], run = "echo Done." }
`,
  ask: `description = "Asks what it is told to ask."
title = "{{ inputs.text }}"
inputs.text = {}
steps.read.run = ["sh", "-c", 'echo "$1"; cat ../question 2>/dev/null; true', "sh", "{{ inputs.text }}"]
steps.decide = { needs = ["read"], uses = "approval", with.summary = "{{ steps.read.stdout }}" }
`,
};

/** @type {[string, string, number][]} */
const ERRORS = [
  ["KeyError: 'currency'", 'Traceback (most recent call last):\n  File "/app/shop/views.py", line 88, in checkout\n    total = price_of(cart)\n  File "/app/shop/pricing.py", line 41, in price_of\n    rate = RATES[cart.meta["currency"]]\nKeyError: \'currency\'', 340],
  ["TypeError: Cannot read properties of undefined (reading 'sku')", "TypeError: Cannot read properties of undefined (reading 'sku')\n    at addToCart (/app/web/cart.js:52:19)\n    at handle (/app/web/routes.js:17:5)", 96],
  ["upstream timed out while reading from the payment gateway", "", 27],
];

/** The shop with its bugs, before anything has run. @param {string} [sandbox] More settings of that table. */
export function unmended(sandbox = "") {
  const project = new Project();
  project.write("shop/invoice.sh", INVOICE);
  project.write("shop/tax.sh", "# Prints the tax on an amount.\necho $(($1 * 19 / 100))\n");
  project.write("shop/stock.sh", '# Prints what is left after an order.\n[ "$2" -le "$1" ] && echo $(($1 - $2))\n');
  let agent = AGENT_READS;
  for (const [name, { test: [command, expected], edit, report }] of Object.entries(BUGS)) {
    project.write(`tests/${name}.sh`, `got=$(${command})\n[ "$got" = ${expected} ] || { echo "FAIL ${name}: expected ${expected}, got $got"; exit 1; }\n`);
    project.write(`../agent/${name}.json`, JSON.stringify({ ...REPORT, ...report }));
    agent += `${name}() { ${edit}; }\n`;
  }
  project.write("../agent/agent.sh", agent + AGENT_ACTS);
  project.write("mendloop.toml", `[agent]\nkind = "command"\ncommand = ["sh", "${project.home}/agent/agent.sh"]\n[intake]\nthreshold = 1000\n[sandbox]\nread = ["${project.home}/agent"]\n${sandbox}`);
  for (const [name, text] of Object.entries(WORKFLOWS)) project.write(`workflows/${name}.toml`, `name = "${name}"\n${text}`);
  project.commit("Start the shop");
  for (const { commit: [message, change] } of Object.values(BUGS)) {
    project.sh(change);
    project.commit(message);
  }
  return project;
}

/** Serves the shop, with one repair merged, one held for review and one waiting for approval. */
export async function shop() {
  const project = unmended();
  const fix = (/** @type {string} */ name, /** @type {string[]} */ ...flags) => project.mendloop("fix", ...flags, "--", "sh", `tests/${name}.sh`);
  const merged = fix("stock", "--yes");
  project.sh(`git merge -q ${merged.steps.find((/** @type {any} */ step) => step.name === "pull_request").output.branch}`);
  project.mendloop("resume");
  const runs = {
    merged: merged.id,
    approval: fix("invoice").id,
    review: fix("tax", "--yes").id,
    failed: project.mendloop("run", "sync-prices").id,
    report: project.mendloop("run", "nightly-report").id,
  };

  await project.serve();
  const signals = ERRORS.flatMap(([reason, detail, count], kind) => Array.from({ length: count }, (_, n) => ({
    reason, detail: detail || null, release: "4.2.0",
    time: new Date(Date.now() - 22 * 3_600_000 * (n / count) ** (kind === 1 ? 0.7 : 1.6) - (n % 7) * 900_000).toISOString(),
  })));
  const { token } = project.mendloop("token", "add", "storefront", "--role", "source");
  await fetch(`${project.url}/api/signals`, { method: "POST", headers: { authorization: `Bearer ${token}` }, body: JSON.stringify(signals) });
  return { project, runs };
}
