"""Rewrites the built-in profiles' prices from the table in a LiteLLM wheel, which is only read.

Each profile's `source` names its entry in the table. `git diff` then shows what has changed.
"""

import argparse
import json
import re
import sys
import zipfile
from datetime import date
from pathlib import Path
from typing import Any

PROFILES = Path(__file__).parents[2] / "catalog" / "profiles"
TABLE = "litellm/model_prices_and_context_window_backup.json"
FIELDS = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cache_read": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
    "cache_write_1h": "cache_creation_input_token_cost_above_1hr",
}
PRICES = re.compile(r'  prices:\n(?:    .*\n)*?    source: "LiteLLM \S+, (.+)"\n    as_of: .*\n')
TIER = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


def figures(entry: dict[str, Any], suffix: str) -> list[str]:
    given = {ours: entry.get(theirs + suffix) for ours, theirs in FIELDS.items()}
    return [f"{name}: {price * 1e6:.6g}" for name, price in given.items() if price is not None]


def block(entry: dict[str, Any], source: str, as_of: date) -> str:
    lines = figures(entry, "")
    tiers = [tier for key in entry if (tier := TIER.fullmatch(key))]
    if len(tiers) > 1:
        sys.exit(f"{source} has several tiers for long prompts, and a profile can hold one")
    for tier in tiers:
        fields = [f"above_tokens: {tier[2]}000", *figures(entry, tier[1])]
        lines.append(f"long_prompt: {{ {', '.join(fields)} }}")
    lines += [f'source: "{source}"', f'as_of: "{as_of}"']
    return "  prices:\n" + "".join(f"    {line}\n" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("date", type=date.fromisoformat, help="the wheel's date, as YYYY-MM-DD")
    arguments = parser.parse_args()
    version = arguments.wheel.name.split("-")[1]
    with zipfile.ZipFile(arguments.wheel) as wheel:
        table = json.loads(wheel.read(TABLE))
    rewritten = {}
    for profile in sorted(PROFILES.glob("*.yaml")):
        text = profile.read_text()
        if found := PRICES.search(text):
            if found[1] not in table:
                sys.exit(f"the table has no `{found[1]}`; name another entry in {profile.name}")
            prices = block(table[found[1]], f"LiteLLM {version}, {found[1]}", arguments.date)
            rewritten[profile] = text.replace(found[0], prices)
    for profile, text in rewritten.items():
        profile.write_text(text)


if __name__ == "__main__":
    main()
