// The server words its advice for the command line. This says it for someone in a browser.

/** @type {[RegExp, string][]} */
const REWORDED = [
  [/go on with `glas-harness run --session [^`]*`/, "send a message to go on"],
  [/stop it with `glas-harness cancel[^`]*`/, "cancel it on its page"],
  [/`glas-harness runs` lists/, "the Runs page lists"],
  [/`glas-harness profiles` lists/, "the Profiles page lists"],
  [/`glas-harness approvals` lists/, "the Approvals page lists"],
  [/add `--conflicts markers` to .*/, "apply with conflict markers, or as a branch"],
  [/run `glas-harness apply ([^` ]*)`/, "apply the run $1"],
  [/`glas-harness undo ([^` ]*)`/, "undo the apply of $1"],
  [/`glas-harness undo` tries again/, "undo the apply to try again"],
  [/`glas-harness diff[^`]*--sealed` still prints/, "the Changes tab still offers"],
  [/`--approvals prompt` or `wait`/, "the console"],
  [/set it: `export (\w+)=…`/, "set $1 where the server runs, and restart the server"],
];

/** What only the server's operator can do, and the console has no way to. */
const ON_THE_SERVER = /`glas-harness (doctor|gc|key|models|prove|store|token)\b/;
const OF_THE_COMMAND_LINE = /`glas-harness |(^|[ `])--[a-z]/;

/** @param {string} advice */
export function inBrowserTerms(advice) {
  const reworded = REWORDED.reduce((text, [words, ours]) => text.replace(words, ours), advice);
  const clauses = reworded.split("; ").flatMap((clause) => {
    if (!ON_THE_SERVER.test(clause)) return OF_THE_COMMAND_LINE.test(clause) ? [] : [clause];
    return [clause.includes("on the server") ? clause : `on the server, ${clause}`];
  });
  return clauses.join("; ");
}
