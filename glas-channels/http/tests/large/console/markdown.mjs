// The console's Markdown, drawn in the page and compared as markup.

import assert from "node:assert/strict";

import { page, scene } from "./browser.mjs";

const address = (text) => `<code class="address">(${text})</code>`;

/** Each stays as it is. */
const NAMES = [
  "__init__.py",
  "src/__main__.py and __tests__/a.js",
  "if __name__ is self.__dict__",
  "a*b*c, 2**3**4 and f(x)*g*(y)",
  "src/*.js and lib/*.js, src/**/a and lib/**/b",
  "*.test.* and test_*.py or spec_*.py",
  "_name_.py, docs/_a_ and self._b_",
];

const CASES = [
  ["# One\r\n## Two ##\r\nThree\r\n---", "<h3>One</h3><h4>Two</h4><h4>Three</h4>"],
  ["\ufeffa\nb\n\n***\n#tag", "<p>a\nb</p><hr><p>#tag</p>"],
  ["*a* __b c__ ~~d~~ _e_.", "<p><em>a</em> <strong>b c</strong> <s>d</s> <em>e</em>.</p>"],
  ["***a*** *一**二**三*", "<p><em><strong>a</strong></em> <em>一<strong>二</strong>三</em></p>"],
  ...NAMES.map((text) => [text, `<p>${text}</p>`]),
  ["**__init__.py** *a*b*c*", "<p><strong>__init__.py</strong> <em>a*b*c</em></p>"],
  ["**.env**/**src/**.", "<p><strong>.env</strong>/<strong>src/</strong>.</p>"],
  ["snake_case_name 2 * 3 * 4 **open \\*no\\*", "<p>snake_case_name 2 * 3 * 4 **open *no*</p>"],
  ["`*a*` `` `b` `` `c", "<p><code>*a*</code> <code>`b`</code> `c</p>"],
  [
    "**`a`**: https://x.example/_a_",
    "<p><strong><code>a</code></strong>: https://x.example/_a_</p>",
  ],
  ["```sh\n# a\n\n*b*\n```\nc", '<pre><small class="muted">sh</small># a\n\n*b*</pre><p>c</p>'],
  ["````\n```\nopen", "<pre>```\nopen</pre>"],
  ["    a\n\nb", "<pre>a</pre><p>b</p>"],
  ["> a\n> - b", "<blockquote><p>a</p><ul><li><p>b</p></li></ul></blockquote>"],
  [
    "3. a\n  - [x] b\n\n4) c\n   ```\n   d\n   ```\ne\n\nf",
    '<ol start="3"><li><p>a</p><ul><li><p>☑ b</p></li></ul></li>' +
      "<li><p>c</p><pre>d</pre><p>e</p></li></ol><p>f</p>",
  ],
  [
    "a | b\n:-|-:\n| `c\\|d` | e | extra |",
    '<div class="table"><table><thead><tr><th>a</th><th class="end">b</th></tr></thead><tbody>' +
      '<tr><td><code>c|d</code></td><td class="end">e</td><td>extra</td></tr></tbody></table></div>',
  ],
  ["[*a*](javascript:alert(1))", `<p><em>a</em> ${address("javascript:alert(1)")}</p>`],
  ['![a](//x.example/b.png "c")', `<p>Picture: a ${address('//x.example/b.png "c"')}</p>`],
  ["<!-- a --><b>\n\n[c]: d", "<p>&lt;!-- a --&gt;&lt;b&gt;</p><p>[c]: d</p>"],
  ["a\u202eb", '<p>a<mark class="escape" title="A hidden character">\\u{202e}</mark>b</p>'],
];

/** Each is repeated to a megabyte. */
const FLOODS = [
  "> ",
  "- ",
  "*a ",
  "**a*",
  "[",
  "[a](",
  "![a](b",
  "`a``",
  "|a\n|-\n",
  "#",
  " ",
  "\n",
];

await scene("Markdown is drawn as it is meant", null, async () => {
  const drawn = await page.evaluate(async (cases) => {
    const { markdown } = await import("/console/markdown.js");
    return cases.map(([text]) => [text, markdown(text)[0].firstChild.innerHTML]);
  }, CASES);
  assert.deepEqual(drawn, CASES);
});

await scene("hostile Markdown is bounded, and loses no word", null, async () => {
  const found = await page.evaluate(async (floods) => {
    const { markdown } = await import("/console/markdown.js");
    const depth = (element) => 1 + Math.max(0, ...[...element.children].map(depth));
    const flooded = floods.map((flood) => markdown(flood.repeat(1e6 / flood.length))[0]);

    let seed = 1;
    const random = (below) => (seed = (seed * 48271) % 0x7fffffff) % below;
    const bits = "* ** _ ` ``` ~~ [ ]( ) ![ | -|- > - 1. # \\ <a> \n \n\n \t"
      .split(" ")
      .concat(" ", "  ");
    const mixed = Array.from({ length: 500 }, () => {
      const text = Array.from({ length: 60 }, () => (random(4) ? bits[random(bits.length)] : "Q"));
      return [text.join(""), markdown(text.join(""))[0]];
    });
    const words = (text) => text.split("Q").length;
    const all = [...flooded, ...mixed.map(([, element]) => element)];
    const inner = all.flatMap((element) => [...element.querySelectorAll("*")]);

    const [long, more] = markdown(`\`\`\`\n${"# code\n".repeat(4000)}\`\`\`\n# After`);
    more.click();
    return {
      isShallow: all.every((element) => depth(element) < 60),
      isSmall: flooded.every((element) => element.querySelectorAll("*").length < 30_000),
      lossy: mixed.filter(([text, { textContent }]) => words(text) !== words(textContent)),
      linking: inner.filter((element) => element.matches("a, img, [href], [src], [style]")).length,
      headings: [...long.querySelectorAll("h3")].map(({ textContent }) => textContent),
    };
  }, FLOODS);
  const expected = { isShallow: true, isSmall: true, lossy: [], linking: 0, headings: ["After"] };
  assert.deepEqual(found, expected);
});
