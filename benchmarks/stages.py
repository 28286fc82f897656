"""Print how long each rule took in a finished project: python benchmarks/stages.py PROJECT"""

import json
import sys
from collections import defaultdict
from pathlib import Path


def seconds_by_rule(project: Path) -> dict[str, list[float]]:
    records = (json.loads(f.read_bytes()) for f in (project / "results/.metadata").rglob("*") if f.is_file())
    jobs = {(r["rule"], r["starttime"]): r["endtime"] - r["starttime"] for r in records if r.get("starttime")}
    found = defaultdict(list)
    for (rule, _), seconds in jobs.items():
        found[rule].append(seconds)
    return found


if __name__ == "__main__":
    print("| Rule | Jobs | Seconds | Longest |\n|---|---|---|---|")
    for rule, seconds in sorted(seconds_by_rule(Path(sys.argv[1])).items(), key=lambda item: -sum(item[1])):
        print(f"| {rule} | {len(seconds)} | {sum(seconds):.0f} | {max(seconds):.0f} |")
