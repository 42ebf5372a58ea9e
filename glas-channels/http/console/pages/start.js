import { checkedProfiles, get, path } from "../api.js";
import { fill, h } from "../dom.js";
import { Draft } from "../drafts.js";
import { preview } from "../format.js";
import {
  action,
  empty,
  explain,
  field,
  heading,
  runAddress,
  runLink,
  submitOnEnter,
} from "../widgets.js";
import { canRun, readiness } from "./profiles.js";

export async function startPage({ me, search }) {
  let all = await checkedProfiles();
  if (!all.length) return [heading("New run"), empty("Your token gives no profile.")];
  const refused =
    search.has("refused") && (await get(path`runs/${search.get("refused")}/evidence`));
  const draft = new Draft(me, "new");
  const wanted = search.get("profile") ?? draft.fields.profile;
  const group = (label, some) =>
    some.length > 0 &&
    h(
      "optgroup",
      { label },
      some.map(({ ref }) => h("option", { value: ref, selected: ref === wanted }, ref)),
    );
  const profile = h(
    "select",
    { required: true },
    h("option", { value: "" }, "Choose a profile"),
    group("Can run", all.filter(canRun)),
    group(
      "Cannot run",
      all.filter((it) => !canRun(it)),
    ),
  );
  const about = h("div.stack");
  const roots = me.repo_roots ?? [];
  const repo = h("input", {
    list: "roots",
    placeholder: `Such as ${roots[0] ?? "/srv/shop"}`,
    autocapitalize: "off",
    spellcheck: "false",
  });
  const task = h("textarea", { required: true, rows: 6, onkeydown: submitOnEnter });
  const [title, plan, report] = [h("input"), h("input", { type: "checkbox" }), h("div")];
  for (const [name, control] of Object.entries({ repo, task, title }))
    control.value = draft.fields[name] ?? "";
  plan.checked = Boolean(draft.fields.plan);
  if (refused?.error) {
    const link = h("p", runLink(refused.run_id, "See the run that did not start"));
    fill(report, h("div.note.bad", { role: "alert" }, explain(refused.error), link));
  }
  const chosen = () => all.find(({ ref }) => ref === profile.value);

  function keep() {
    draft.fields = {
      profile: profile.value,
      repo: repo.value,
      task: task.value,
      title: title.value,
      plan: plan.checked,
    };
  }

  function describe() {
    const it = chosen();
    fill(
      about,
      it && h("p.row.muted", readiness(it), h("span", it.description)),
      it?.refusal && h("div.note.bad", explain(it.refusal)),
    );
  }

  async function start() {
    keep();
    if (!canRun(chosen())) {
      // What was missing may have been put right since the page was opened.
      all = await checkedProfiles();
      describe();
      if (!chosen() || !canRun(chosen())) throw new Error("this profile cannot run");
    }
    const runId = await draft.send("runs?approvals=wait", {
      contract_version: "1.0",
      harness_profile_ref: profile.value,
      repo: repo.value.trim() || undefined,
      title: title.value.trim() || preview(task.value, 80),
      description: task.value,
      plan: plan.checked || undefined,
    });
    location.hash = runAddress(runId);
  }

  profile.addEventListener("change", describe);
  describe();
  const within = roots.length ? `, within ${roots.join(" or ")}` : "";
  return h(
    "div.form",
    heading(
      "New run",
      "The agent works on a copy. Your files change only when you apply its patch.",
    ),
    h(
      "form.card.stack",
      { onsubmit: action(report, start), oninput: keep },
      field("Profile", profile),
      about,
      field(
        "Repo",
        repo,
        `A folder on the server${within}. Leave it empty for work without files.`,
      ),
      h(
        "datalist",
        { id: "roots" },
        roots.map((value) => h("option", { value })),
      ),
      field("Task", task),
      field("Title", title, "Optional: the task's first line otherwise."),
      h("label.check", plan, "Plan first: change nothing until I accept a plan"),
      report,
      h("div.row", h("button.primary", "Start run")),
    ),
  );
}
